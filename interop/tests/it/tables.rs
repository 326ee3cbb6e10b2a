//! CSV, and Prometheus's JSON.

use serde_json::json;

use crate::{imported, size};

/// Three minutes: 90, 1,200 and 30 calls.
const THREE_MINUTES: (f64, f64) = (180.0, 1320.0);

#[test]
fn a_series_is_read_however_it_was_saved() {
    for text in [
        "time,requests/s\n2026-03-13T12:00:00Z,1.5\n2026-03-13T12:01:00Z,20\n2026-03-13T12:02:00Z,0.5",
        "sep=;\nLoad, by minute\n\nZeit;RPS\n13.03.2026 12:00;1,5\n13.03.2026 12:01;20\n13.03.2026 12:02;0,5\n;\nSumme;22",
        "\u{feff}\"Time\",\"pay\"\r\n2026-03-13 12:00:00,1.50 req/s\r\n2026-03-13 12:01:00,0.02K req/s\r\n2026-03-13 12:02:00,0.500 req/s",
        "Date,Time,RequestCount,p99\n3/13/26,12:02 PM,30,9\n3/13/26,12:01 PM,\"1,200\",9\n3/13/26,12:00 PM,90,9",
        "when\tcalls per minute\n1773403200000\t90\n1773403260000\t1 200\n1773403320000\t30",
        "date;count\n46094,5;90\n46094,500694444;1200\n46094,501388889;30",
        "seconds,rate\n0,1.5\n60,2e1\n120,.5",
        "time,count\n\"Mar 13, 2026 @ 12:00:00.000\",90\n\"Mar 13, 2026 @ 12:01:00.000\",1200\n\"Mar 13, 2026 @ 12:02:00.000\",30",
        "time,count\n13-Mar-2026 13:00:00 +01:00,90\n13-Mar-2026 12:01:00 UTC,1200\n13-Mar-2026 12:02:00,30",
        "time,pod,count\n12:00,a,40\n12:00,b,50\n12:01,a,1200\n12:02,a,30\n12:02,b,",
    ] {
        assert_eq!(
            size(&imported(text, "").expect(text)),
            THREE_MINUTES,
            "{text}"
        );
    }
}

#[test]
fn what_is_ambiguous_names_the_flag_that_settles_it() {
    for (text, flags) in [
        (
            "time,value\n12:00,90\n12:01,1200\n12:02,30",
            "--values counts",
        ),
        (
            "time,count\n01/02/2026 12:00,90\n01/02/2026 12:01,1200\n01/02/2026 12:02,30",
            "--dates day-first",
        ),
        (
            "time;count\n12:00;90\n12:01;1.200\n12:02;30",
            "--decimal comma",
        ),
        (
            "time,a,b\n12:00,1 rps,.5\n12:01,20 rps,\n12:02,0 rps,.5",
            "--column a --column b",
        ),
    ] {
        let (error, flag) = (
            imported(text, "").unwrap_err(),
            flags.split(' ').next().unwrap(),
        );
        assert!(error.contains(flag), "{error}");
        assert_eq!(
            size(&imported(text, flags).expect(text)),
            THREE_MINUTES,
            "{text}"
        );
    }
    let error = imported("time,rps\n12:00,1\n12:01,lots", "").unwrap_err();
    assert!(
        error.contains("line 3") && error.contains("lots"),
        "{error}"
    );
    let error = imported("time,rps\n12:00,#REF!\n12:01,1", "").unwrap_err();
    assert!(error.contains("line 2: `#REF!`"), "{error}");
}

#[test]
fn arrivals_keep_their_bursts_and_their_retries_are_told_by_id() {
    let row = |ms: u64, id: u64| {
        format!(
            "2026-03-01 12:00:{:02}.{:03}0000,{},{id}\n",
            ms / 1000,
            ms % 1000,
            id % 7
        )
    };
    let quiet = (0..60).map(|n| row(n * 997, n));
    let burst = (0..300).map(|n| row(30_000 + n * 3, 100 + n / 3));
    let rows: String = quiet.chain(burst).collect();
    let read = imported(format!("TIMESTAMP,Tokens,request_id\n{rows}"), "").unwrap();
    assert_eq!(size(&read), (59.0, 160.0));
    assert_eq!(read.scenario.topology().loads[0].peak_rate(), 101.0);
    assert_eq!(size(&imported(rows, "").unwrap()).1, 360.0);
}

#[test]
fn a_column_of_errors_gives_the_fault() {
    let row = |s| format!("{s},100,{}%\n", if (20..30).contains(&s) { 50 } else { 1 });
    let read = imported(
        "t,rps,errors\n".to_owned() + &(0..60).map(row).collect::<String>(),
        "",
    )
    .unwrap();
    let fault = &read.scenario.faults[0];
    assert_eq!(
        (fault.from.as_secs(), fault.to.as_secs(), fault.failure_rate),
        (20, 30, Some(0.5))
    );
    assert_eq!(read.scenario.backend.failure_rate, 0.01);
}

#[test]
fn a_range_query_is_added_up_and_a_raw_counter_becomes_a_rate() {
    let series = |metric, values: &[&str]| {
        let values = (0..)
            .zip(values)
            .map(|(step, value)| json!([1_773_403_200.5 + 60.0 * f64::from(step), value]));
        json!({"metric": metric, "values": values.collect::<Vec<_>>()})
    };
    let answer = |result| {
        json!({"status": "success", "data": {"resultType": "matrix", "result": result}}).to_string()
    };
    let rates = [
        series(json!({"code": "200"}), &["1.5", "10", "0.5"]),
        series(json!({"code": "503"}), &["0", "10", "0"]),
    ];
    let read = imported(answer(json!(rates)), "").unwrap();
    assert_eq!(
        (size(&read), read.scenario.faults[0].from.as_secs()),
        (THREE_MINUTES, 60)
    );
    // The process restarts in the last minute.
    let counter = series(
        json!({"__name__": "requests_total"}),
        &["10", "100", "1300", "30", "NaN"],
    );
    assert_eq!(
        size(&imported(answer(json!([counter])), "").unwrap()),
        THREE_MINUTES
    );
    let instant = json!([{"metric": {}, "value": [1, "1"]}]);
    assert!(
        imported(answer(instant), "")
            .unwrap_err()
            .contains("query_range")
    );
}

/// Ten minutes of 100 calls a second, of which 80 fail in the fourth and in the ninth.
fn minutes() -> impl Iterator<Item = (u64, u64)> {
    (0..10).map(|minute| (minute, if minute % 5 == 3 { 80 } else { 0 }))
}

#[track_caller]
fn assert_two_outages(text: &str, flags: &str) {
    let read = imported(text, flags).expect(text);
    let faults = (read.scenario.faults.iter())
        .map(|it| (it.from.as_secs(), it.to.as_secs(), it.failure_rate));
    assert_eq!(
        (size(&read), faults.collect::<Vec<_>>()),
        (
            (600.0, 60_000.0),
            vec![(180, 240, Some(0.8)), (480, 540, Some(0.8))]
        ),
        "{text}"
    );
}

#[test]
fn outcomes_are_read_from_columns_or_rows_of_their_own() {
    // It passes midnight.
    let table = |header: &str, row: &str| {
        let filled = minutes().map(|(minute, bad)| {
            let minute = (23 * 60 + 55 + minute) % (24 * 60);
            (row.replace('T', &format!("{:02}:{:02}", minute / 60, minute % 60)))
                .replace('G', &(100 - bad).to_string())
                .replace('B', &bad.to_string())
        });
        format!("{header}\n{}", filled.collect::<Vec<_>>().join("\n"))
    };
    for (header, row) in [
        ("time,Success rps,Error rps", "T,G,B"),
        ("time,200,503", "T,G req/s,B req/s"),
        ("time,grpc_code,rps", "T,0,G\nT,14,B"),
        ("time,status,rps", "T,200.0,G\nT,5xx,B"),
        ("time,requests,errors\n-,[1/s],-", "T,100,B"),
        ("time,Anfragen/s,errors", "T,100,B\nT,100,B"),
        ("time,request rate (req/h),errors %", "T,360000,B"),
    ] {
        assert_two_outages(&table(header, row), "");
    }
    let grouped = table("time,group,value,errors", "T,a,50,B%\nT,b,50,B%");
    assert!(imported(&grouped, "").unwrap_err().contains("--values"));
    assert_two_outages(&grouped, "--values rates");
    let counters = "time,pod,total\n12:00,a,0\n12:00,b,900\n12:01,a,60\n12:01,b,960";
    assert_eq!(
        size(&imported(counters, "--values counter").unwrap()),
        (60.0, 120.0)
    );
}

#[test]
fn labels_tell_series_apart_however_their_rows_lie() {
    for (text, flags, expected) in [
        (
            "t,pod,rps\n0,a,1\n5,b,1\n10,a,1\n15,b,1\n20,a,1",
            "",
            (30.0, 50.0),
        ),
        (
            "time,pod,rps\n00:00,a,1\n08:00,a,1\n16:00,a,1\n00:00,b,1\n08:00,b,1\n16:00,b,1",
            "",
            (86_400.0, 172_800.0),
        ),
        (
            "t,total,state\n0,0,ok\n10,10,bad\n20,20,bad\n30,30,ok",
            "--values counter",
            (30.0, 30.0),
        ),
    ] {
        assert_eq!(
            size(&imported(text, flags).expect(text)),
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_series_that_is_absent_is_at_zero_and_none_counts_twice() {
    for (label, good, bad) in [
        ("http_response_status_code", "200", "503"),
        ("grpc_code", "OK", "Unavailable"),
        ("code", "0", "14"),
        ("envoy_response_code_class", "2", "5"),
    ] {
        let series = |reporter, status, value: fn(u64) -> u64| {
            let present = minutes().filter(|it| value(it.1) > 0);
            let values = present.map(|(minute, bad)| json!([minute * 60, value(bad).to_string()]));
            json!({"metric": {label: status, "reporter": reporter}, "values": values.collect::<Vec<_>>()})
        };
        let ends = ["source", "destination"];
        let result = ends.map(|it| {
            [
                series(it, good, |bad| 100 - bad),
                series(it, bad, |bad| bad),
            ]
        });
        let answer = json!({"data": {"resultType": "matrix", "result": result.concat()}});
        assert_two_outages(&answer.to_string(), "");
    }
}
