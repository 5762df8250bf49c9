use jsonwebtoken::errors::{Error, ErrorKind};

/// The check that a request's credential failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    Absent,
    Malformed,
    BadSignature,
    Expired,
    NotYetValid,
    WrongAudience,
    WrongIssuer,
    ScopeMissing,
    /// No fault of the token's: the identity provider's keys are not here.
    NoKeys,
}

impl Denial {
    pub const ALL: [Self; 9] = [
        Self::Absent,
        Self::Malformed,
        Self::BadSignature,
        Self::Expired,
        Self::NotYetValid,
        Self::WrongAudience,
        Self::WrongIssuer,
        Self::ScopeMissing,
        Self::NoKeys,
    ];

    /// The `reason` in `auth_decisions_total`.
    pub fn label(self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::Malformed => "malformed",
            Self::BadSignature => "bad-signature",
            Self::Expired => "expired",
            Self::NotYetValid => "not-yet-valid",
            Self::WrongAudience => "wrong-audience",
            Self::WrongIssuer => "wrong-issuer",
            Self::ScopeMissing => "scope-missing",
            Self::NoKeys => "no-keys",
        }
    }

    /// Names the check, but neither the token's value nor the expected one.
    pub fn message(self) -> &'static str {
        match self {
            Self::Absent => "no bearer token; send the header Authorization: Bearer <token>",
            Self::Malformed => {
                "the bearer token is malformed; send a signed JWT of at most 16 KiB that has a numeric exp claim"
            }
            Self::BadSignature => {
                "the token's signature does not verify; sign it with the key and algorithm that this service is set to"
            }
            Self::Expired => "the token has expired (exp); get a new one",
            Self::NotYetValid => "the token is not yet valid (nbf); check the issuer's clock",
            Self::WrongAudience => "the token's audience (aud) does not include this service; get a token meant for it",
            Self::WrongIssuer => {
                "the token's issuer (iss) is not the one that this service trusts; get a token from that one"
            }
            Self::ScopeMissing => {
                "the token lacks the scope that publishing requires; get one that has it in scope or scp"
            }
            Self::NoKeys => "the service has no keys from its identity provider to check the token with",
        }
    }
}

impl From<Error> for Denial {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        match error.kind() {
            InvalidSignature | InvalidAlgorithm => Self::BadSignature,
            ExpiredSignature => Self::Expired,
            ImmatureSignature => Self::NotYetValid,
            InvalidAudience => Self::WrongAudience,
            InvalidIssuer => Self::WrongIssuer,
            MissingRequiredClaim(claim) | InvalidClaimFormat(claim) if claim == "aud" => Self::WrongAudience,
            MissingRequiredClaim(claim) | InvalidClaimFormat(claim) if claim == "iss" => Self::WrongIssuer,
            _ => Self::Malformed,
        }
    }
}
