use std::fmt;

use rdkafka::error::RDKafkaErrorCode;

/// What became of one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// All in-sync replicas have it. `offset` is -1 if the broker did not say where.
    Written { partition: i32, offset: i64 },
    /// It is not on the log and never will be.
    NotWritten(Trouble),
    /// It may be on the log.
    Unknown(Trouble),
}

/// Why a record was not acknowledged. The text goes to senders, so it names no broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Unreachable,
    TopicMissing,
    NotAuthorized,
    NoLeader,
    TimedOut,
    /// The broker found the record too large by itself.
    TooLarge,
    QueueFull,
    Restarting,
    ShuttingDown,
    Refused(RDKafkaErrorCode),
}

impl Trouble {
    /// What an operator can do about it, for the log.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Unreachable => {
                "check KAFKA_BOOTSTRAP_SERVERS, and that the brokers' advertised addresses are reachable"
            }
            Self::TopicMissing => "create it, since this service never does, or correct KAFKA_TOPIC or KAFKA_ROUTES",
            Self::NotAuthorized => "grant this service Write on the topic",
            _ => "check the brokers' health and logs",
        }
    }
}

impl From<RDKafkaErrorCode> for Trouble {
    fn from(code: RDKafkaErrorCode) -> Self {
        use RDKafkaErrorCode::*;
        match code {
            UnknownTopic | UnknownTopicOrPartition => Self::TopicMissing,
            TopicAuthorizationFailed | ClusterAuthorizationFailed => Self::NotAuthorized,
            LeaderNotAvailable => Self::NoLeader,
            MessageSizeTooLarge | MessageBatchTooLarge => Self::TooLarge,
            other => Self::Refused(other),
        }
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unreachable => "Kafka is unreachable",
            Self::TopicMissing => "the Kafka topic does not exist",
            Self::NotAuthorized => "Kafka does not authorize this service to write to the topic",
            Self::NoLeader => "the partition has no leader, or too few in-sync replicas",
            Self::TimedOut => "Kafka did not answer in time",
            Self::TooLarge => "Kafka found the record too large",
            Self::QueueFull => "the publish queue is full",
            Self::Restarting => "the publisher is restarting",
            Self::ShuttingDown => "the service is shutting down",
            Self::Refused(code) => return write!(f, "Kafka answered {code}"),
        })
    }
}
