use cloudevents::{Event, EventBuilder, EventBuilderV03, EventBuilderV10};
use proptest::prelude::*;
use wolfram::eventing::{Data, Envelope, InvalidEvent, Value, kafka::Record, sdk};

use crate::generators::*;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn there_and_back_gives_the_canonical_event(event in events()) {
        let canonical = sdk::canonical(event.clone())?;
        prop_assert_eq!(&Envelope::try_from(Event::try_from(event)?)?, &canonical);
        prop_assert_eq!(&sdk::canonical(canonical.clone())?, &canonical);
    }

    #[test]
    fn each_attribute_that_the_sdk_names_has_its_header(event in events()) {
        let theirs = Event::try_from(event.clone())?;
        let record = Record::binary(event);
        prop_assert_eq!(theirs.iter().count(), record.headers.len());
        for (name, _) in theirs.iter() {
            let stand_in = record.header("content-type").filter(|_| name == "datacontenttype");
            let header = ["ce_", name].concat();
            prop_assert!(record.header(&header).or(stand_in).is_some(), "no {}", header);
        }
    }
}

#[test]
fn the_sdks_own_events_convert_or_say_why_not() {
    let builder = EventBuilderV10::new().id("1").source("/s").ty("t");
    let theirs = builder.clone().extension("wide", 1_i64 << 40).data("application/json", serde_json::json!([1]));
    let ours = Envelope::try_from(theirs.build().unwrap()).unwrap();
    assert_eq!(ours.extension("wide"), Some(&Value::Json("1099511627776".into())));
    assert_eq!(ours.data, Some(Data::Json("[1]".into())));
    assert!(Envelope::try_from(builder.extension("subject", "x").build().unwrap()).is_err());
    let old = EventBuilderV03::new().id("1").source("/s").ty("t").build().unwrap();
    assert_eq!(Envelope::try_from(old), Err(InvalidEvent::Version("0.3".into())));
}
