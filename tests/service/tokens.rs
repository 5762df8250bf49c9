//! Bearer tokens.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use base64_simd::{STANDARD, URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::checks::*;
use crate::support::{Request, SECRET, Service, Topic, Wolfram, claims, event, sign, token, unix_time, wait_until};

fn signed_with(algorithm: Algorithm, key: &EncodingKey) -> String {
    jsonwebtoken::encode(&Header::new(algorithm), &claims(), key).unwrap()
}

fn pem(label: &str, der: &[u8]) -> String {
    let lines: Vec<_> = der.chunks(48).map(|line| STANDARD.encode_to_string(line)).collect();
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}

struct Rsa {
    public_der: Vec<u8>,
    private_pem: String,
}

impl Rsa {
    fn generate() -> Self {
        let pair = KeyPair::generate(KeySize::Rsa2048).unwrap();
        Self {
            public_der: pair.public_key().as_der().unwrap().as_ref().into(),
            private_pem: pem("PRIVATE KEY", pair.as_der().unwrap().as_ref()),
        }
    }

    fn public_pem(&self) -> String {
        pem("PUBLIC KEY", &self.public_der)
    }

    fn signer(&self) -> EncodingKey {
        EncodingKey::from_rsa_pem(self.private_pem.as_bytes()).unwrap()
    }
}

/// Every operation decides this way on the token, counts it under this reason, and says which check failed.
#[track_caller]
fn assert_decision(service: &Service, token: &str, reason: &str) {
    let outcome = if reason == "accepted" { "success" } else { "failure" };
    let count = || service.metric("auth_decisions_total", &[("outcome", outcome), ("reason", reason)]);
    let before = count();
    for request in
        [Request::binary(reason), Request::batch(json!([event(reason)])), Request::binary(reason).path(VALIDATE)]
    {
        let response = service.send(&request.bearer(token));
        let (kind, word) = match reason {
            "accepted" => {
                response.expect(200);
                continue;
            }
            "scope-missing" => (SCOPE_MISSING, "scope"),
            "bad-signature" => (UNAUTHENTICATED, "signature"),
            "expired" => (UNAUTHENTICATED, "exp"),
            "not-yet-valid" => (UNAUTHENTICATED, "nbf"),
            "wrong-audience" => (UNAUTHENTICATED, "aud"),
            "wrong-issuer" => (UNAUTHENTICATED, "iss"),
            _ => (UNAUTHENTICATED, "token"),
        };
        assert_refusal(&response, kind, &[word]);
        assert!(kind.0 == 403 || response.header("www-authenticate").unwrap().starts_with("Bearer"));
        assert!(![token, SECRET, "expected-"].iter().any(|hidden| response.text().contains(hidden)), "{response:?}");
    }
    assert_eq!(count() - before, 3.0);
}

#[track_caller]
fn assert_decisions<const N: usize>(settings: Settings, rows: [(String, &str); N]) {
    let topic = Topic::mock(1);
    let service = Wolfram::on(&topic).envs(settings).start();
    let accepted = rows.iter().filter(|(_, reason)| *reason == "accepted").count();
    each(rows, |(token, reason)| assert_decision(&service, token, reason));
    assert_eq!(topic.ids(), ["accepted"].repeat(2 * accepted));
}

#[test]
fn a_token_must_be_signed_and_current() {
    let now = unix_time();
    let good = token();
    let [header, _, signature] = good.split('.').collect::<Vec<_>>().try_into().unwrap();
    let encode = |json: Value| URL_SAFE_NO_PAD.encode_to_string(json.to_string());
    let rows = [
        (good.clone(), "accepted"),
        (token_with(json!({"exp": now as f64 + 600.5, "nbf": now, "iat": now, "sub": "someone"})), "accepted"),
        (token_with(json!({"iss": "anyone", "aud": ["anything"]})), "accepted"),
        (token_with(json!({"nbf": now + 25})), "accepted"),
        (token_with(json!({"exp": now - 35})), "expired"),
        (token_with(json!({"nbf": now + 600})), "not-yet-valid"),
        (sign(&claims(), &SECRET.to_uppercase()), "bad-signature"),
        (format!("{header}.{}.{signature}", encode(with(claims(), json!({"sub": "changed"})))), "bad-signature"),
        (format!("{}.{}.", encode(json!({"alg": "none"})), encode(claims())), "malformed"),
        (sign(&without(claims(), "exp"), SECRET), "malformed"),
        (token_with(json!({"exp": "tomorrow"})), "malformed"),
        (token_with(json!({"padding": "x".repeat(16 * 1024)})), "malformed"),
        ("not-a-jwt".into(), "malformed"),
    ];
    assert_decisions(&[], rows);
}

#[test]
fn the_leeway_can_be_set() {
    let now = unix_time();
    let rows = [
        (token_with(json!({"exp": now - 300})), "accepted"),
        (token_with(json!({"nbf": now + 300})), "accepted"),
        (token_with(json!({"exp": now - 900})), "expired"),
        (token_with(json!({"nbf": now + 900})), "not-yet-valid"),
    ];
    assert_decisions(&[("AUTH_LEEWAY", "10 minutes")], rows);
}

#[test]
fn a_token_that_was_accepted_still_expires() {
    let topic = Topic::mock(1);
    let service = Wolfram::on(&topic).env("AUTH_LEEWAY", "0s").start();
    let token = token_with(json!({"exp": unix_time() + 3}));
    let request = Request::binary("1").path(VALIDATE).bearer(&token);
    service.send(&request).expect(200);
    wait_until("the token to expire", || service.send(&request).status == 401);
    assert_decision(&service, &token, "expired");
}

#[test]
fn a_configured_issuer_and_audience_must_be_in_the_token() {
    let rows = [
        (json!({"iss": "expected-issuer", "aud": "expected-audience"}), "accepted"),
        (json!({"iss": "expected-issuer", "aud": ["other", "expected-audience"]}), "accepted"),
        (json!({"iss": "other", "aud": "expected-audience"}), "wrong-issuer"),
        (json!({"aud": "expected-audience"}), "wrong-issuer"),
        (json!({"iss": "expected-issuer", "aud": "other"}), "wrong-audience"),
        (json!({"iss": "expected-issuer", "aud": []}), "wrong-audience"),
        (json!({"iss": "expected-issuer"}), "wrong-audience"),
    ];
    let settings = [("AUTH_ISSUER", "expected-issuer"), ("AUTH_AUDIENCE", "expected-audience")];
    assert_decisions(&settings, rows.map(|(changes, reason)| (token_with(changes), reason)));
}

#[test]
fn scopes_are_read_from_either_claim_in_either_form() {
    let scoped = |scopes: Value| sign(&with(without(claims(), "scope"), scopes), SECRET);
    let rows = [
        (json!({"scope": "openid events:write profile"}), "accepted"),
        (json!({"scope": ["openid", "events:write"]}), "accepted"),
        (json!({"scp": "openid events:write"}), "accepted"),
        (json!({"scp": ["events:write"]}), "accepted"),
        (json!({"scope": "openid", "scp": ["events:write"]}), "accepted"),
        (json!({}), "scope-missing"),
        (json!({"scope": "events:read"}), "scope-missing"),
        (json!({"scope": "events:writer xevents:write EVENTS:WRITE"}), "scope-missing"),
    ];
    assert_decisions(&[], rows.map(|(scopes, reason)| (scoped(scopes), reason)));
    let custom = [(scoped(json!({"scope": "ingest"})), "accepted"), (token(), "scope-missing")];
    assert_decisions(&[("AUTH_REQUIRED_SCOPE", "ingest")], custom);
    let none = [(scoped(json!({})), "accepted"), (sign(&claims(), "another"), "bad-signature")];
    assert_decisions(&[("AUTH_REQUIRED_SCOPE", "")], none);
}

#[test]
fn the_scheme_is_bearer_in_any_case() {
    let topic = Topic::mock(1);
    let service = Wolfram::on(&topic).start();
    each([("bearer ", 200), ("BEARER ", 200), ("Bearer  ", 200), ("Basic ", 401), ("", 401)], |(scheme, status)| {
        service.send(&Request::binary("1").header("authorization", format!("{scheme}{}", token()))).expect(*status);
    });
}

#[test]
fn a_token_is_required_unless_that_is_turned_off() {
    let topic = Topic::mock(1);
    let anonymous = Request::binary("1").without("authorization");

    let service = Wolfram::on(&topic).start();
    let response = service.send(&anonymous);
    assert_refusal(&response, UNAUTHENTICATED, &["Bearer"]);
    assert!(response.header("www-authenticate").unwrap().starts_with("Bearer"));
    assert_eq!(service.metric("auth_decisions_total", &[("outcome", "failure"), ("reason", "absent")]), 1.0);

    let service = Wolfram::on(&topic).unset("AUTH_SECRET").env("AUTH_ENABLED", "false").start();
    service.send(&anonymous).expect(200);
    service.send(&anonymous.bearer("ignored")).expect(200);
    assert_eq!(service.metric("auth_decisions_total", &[("outcome", "success"), ("reason", "disabled")]), 2.0);
}

#[test]
fn each_algorithm_accepts_only_itself_and_its_own_key() {
    use Algorithm::*;
    let (ours, theirs) = (Rsa::generate(), Rsa::generate());
    let hmac = |secret: &str| EncodingKey::from_secret(secret.as_bytes()).unwrap();
    let algorithms = [HS256, HS384, HS512, RS256, RS384, RS512];
    let keys = |algorithm: Algorithm| match algorithm {
        HS256 | HS384 | HS512 => (hmac(SECRET), hmac(&SECRET.to_uppercase())),
        _ => (ours.signer(), theirs.signer()),
    };
    let topic = Topic::mock(1);
    each(algorithms, |&pinned| {
        let wolfram = Wolfram::on(&topic).env("AUTH_ALGORITHM", format!("{pinned:?}"));
        let service = wolfram.env("AUTH_PUBLIC_KEY", ours.public_pem()).start();
        let status = |algorithm, key: &EncodingKey| {
            service.send(&Request::binary("1").bearer(&signed_with(algorithm, key))).status
        };
        for algorithm in algorithms {
            assert_eq!(status(algorithm, &keys(algorithm).0), if algorithm == pinned { 200 } else { 401 });
        }
        assert_eq!(status(pinned, &keys(pinned).1), 401);
        assert_eq!(status(HS256, &hmac(&ours.public_pem())), 401, "the public key is no HMAC secret");
    });
    assert_eq!(topic.records().len(), algorithms.len());
}

#[test]
fn thirty_two_characters_are_enough_for_every_hmac_algorithm() {
    let (topic, secret) = (Topic::mock(1), &SECRET[..32]);
    each(["HS256", "HS384", "HS512"], |algorithm| {
        let service = Wolfram::on(&topic).envs(&[("AUTH_ALGORITHM", algorithm), ("AUTH_SECRET", secret)]).start();
        let token = signed_with(algorithm.parse().unwrap(), &EncodingKey::from_secret(secret.as_bytes()).unwrap());
        service.send(&Request::binary("1").bearer(&token)).expect(200);
    });
}

#[test]
fn a_public_key_is_read_however_it_was_pasted_and_a_private_one_is_refused() {
    let rsa = Rsa::generate();
    let topic = Topic::mock(1);
    let wolfram = Wolfram::on(&topic).unset("AUTH_SECRET").env("AUTH_ALGORITHM", "RS256");
    let request = Request::binary("1").bearer(&signed_with(Algorithm::RS256, &rsa.signer()));
    let pem = rsa.public_pem();
    let bare = STANDARD.encode_to_string(&rsa.public_der);
    each([bare, pem.replace('\n', "\\n"), pem.replace('\n', "\r\n"), pem.replace('\n', " ")], |key| {
        wolfram.clone().env("AUTH_PUBLIC_KEY", key).start().send(&request).expect(200);
    });

    let exit = wolfram.env("AUTH_PUBLIC_KEY", &rsa.private_pem).run();
    assert_ne!(exit.code, Some(0));
    assert!(exit.stderr.contains("AUTH_PUBLIC_KEY") && !exit.stderr.contains(&rsa.private_pem[100..120]), "{exit:?}");
}
