use model::time::DAY;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn at(text: &str) -> Timestamp {
    format!("{}{text}:00Z", if text.len() == 11 { "2027-" } else { "" }).parse().unwrap()
}

fn timetable(cron: &str, zone: &str) -> Timetable {
    Timetable::new(cron, Zone::named(zone).unwrap()).unwrap()
}

fn slots(cron: &str, zone: &str, after: Timestamp) -> impl Iterator<Item = Timestamp> + use<> {
    let timetable = timetable(cron, zone);
    std::iter::successors(timetable.after(after), move |slot| timetable.after(*slot))
}

#[test]
fn slots_follow_debians_cron_through_clock_changes_and_odd_dates() {
    for (cron, zone, after, expected) in [
        ("30 2 * * *", "America/New_York", "03-13 00:00", "03-13 07:30, 03-14 07:00, 03-15 06:30"),
        ("0,30 2,3 * * *", "America/New_York", "03-14 00:00", "03-14 07:00, 03-14 07:30, 03-15 06:00"),
        ("0 2 * * *", "Australia/Lord_Howe", "10-01 00:00", "10-01 15:30, 10-02 15:30, 10-03 15:00"),
        ("0 0 * * *", "America/Santiago", "09-04 00:00", "09-04 04:00, 09-05 04:00, 09-06 03:00"),
        ("30 1 * * *", "America/New_York", "11-06 00:00", "11-06 05:30, 11-07 05:30, 11-08 06:30"),
        ("30 1 * * *", "America/New_York", "11-07 06:10", "11-08 06:30"),
        (
            "*/30 * * * *",
            "America/Los_Angeles",
            "11-07 07:45",
            "11-07 08:00, 11-07 08:30, 11-07 09:00, 11-07 09:30, 11-07 10:00",
        ),
        ("0 7,9 * * *", "America/Los_Angeles", "03-13 00:00", "03-13 15:00, 03-13 17:00, 03-14 14:00, 03-14 16:00"),
        ("0 */2 * * *", "America/Toronto", "03-14 04:00", "03-14 05:00, 03-14 08:00, 03-14 10:00"),
        ("0 * * * *", "Asia/Kolkata", "01-15 00:00", "01-15 00:30, 01-15 01:30"),
        ("@HOURLY", "asia/kathmandu", "01-15 00:00", "01-15 00:15, 01-15 01:15"),
        ("0 9 * * *", "America/Mexico_City", "07-01 00:00", "07-01 15:00"),
        ("0 0 29 2 *", "UTC", "01-01 00:00", "2028-02-29 00:00, 2032-02-29 00:00"),
        ("0 0 31 * *", "UTC", "01-31 00:00", "03-31 00:00, 05-31 00:00"),
        ("0 9 * * 1-5", "UTC", "01-01 12:00", "01-04 09:00"),
        ("0 9 * * 0", "UTC", "01-01 12:00", "01-03 09:00"),
        ("0 9 * * 7", "UTC", "01-01 12:00", "01-03 09:00"),
        ("00\t09  * * Fri-Sun", "UTC", "01-01 12:00", "01-02 09:00, 01-03 09:00, 01-08 09:00"),
        ("0 9 13 * 5", "UTC", "01-01 12:00", "01-08 09:00, 01-13 09:00, 01-15 09:00"),
        ("0 16 */2 * 6", "UTC", "01-01 12:00", "01-09 16:00, 01-23 16:00, 02-13 16:00"),
    ] {
        let expected: Vec<Timestamp> = expected.split(", ").map(at).collect();
        assert_eq!(slots(cron, zone, at(after)).take(expected.len()).collect::<Vec<_>>(), expected, "{cron} in {zone}");
    }
}

#[test]
fn every_minute_fires_for_each_real_minute_of_a_long_or_short_day() {
    for (midnight, next_midnight, minutes) in
        [("11-07 07:00", "11-08 08:00", 1500), ("03-14 08:00", "03-15 07:00", 1380)]
    {
        let day =
            slots("* * * * *", "America/Los_Angeles", at(midnight) - 1).take_while(|slot| *slot < at(next_midnight));
        assert_eq!(day.count(), minutes);
    }
}

#[test]
fn a_bad_schedule_or_zone_is_refused_with_its_cause() {
    for (cron, cause) in [
        ("0 0 30 2 *", "never fires"),
        ("0 0 31 4 *", "never fires"),
        ("0 42 * * *", "no hour"),
        ("daily", "five fields"),
    ] {
        assert!(Timetable::new(cron, Zone::UTC).err().unwrap().contains(cause), "{cron}");
    }
    assert!(Zone::named("Europe/Berlni").is_err());
}

#[test]
fn usual_schedules_read_briefly() {
    for (cron, words) in
        [("*/5 * * * *", "Every 5 minutes"), ("@hourly", "Hourly"), ("0 2 * * *", "Daily at 02:00 Europe/Berlin")]
    {
        assert_eq!(timetable(cron, "Europe/Berlin").in_words(), words);
    }
    assert_ne!(timetable("*/35 * * * *", "UTC").in_words(), "Every 35 minutes");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_next_slot_is_later_and_none_lies_between(
        cron in prop::sample::select(vec!["30 2 * * *", "*/30 * * * *", "0,30 1-3 * * *", "0 */2 * * *", "15 0 * * 0"]),
        (zone, change) in prop::sample::select(vec![
            ("America/New_York", "03-14 07:00"), ("America/New_York", "11-07 06:00"),
            ("Australia/Lord_Howe", "10-02 15:30"), ("America/Santiago", "04-04 03:00"),
        ]),
        offset in -DAY / 6..DAY / 6,
    ) {
        let (timetable, now) = (timetable(cron, zone), at(change) + offset);
        let (latest, next) = (timetable.latest_by(now).unwrap(), timetable.after(now).unwrap());
        prop_assert!(latest <= now && now < next);
        prop_assert_eq!(timetable.after(latest), Some(next));
    }
}

#[test]
fn a_refusal_names_the_field() {
    let refusal = |text| Timetable::new(text, Zone::UTC).err().unwrap();
    assert!(refusal("0 24 * * *").starts_with("“24” is no hour. Use 0 to 23"));
    assert!(refusal("0 0 0 * * mom").starts_with("“mom” is no weekday"));
}
