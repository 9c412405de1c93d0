//! What the control accepts, and how it refuses the rest.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use zksim_lab::{Command, Lab};

use crate::{ask, start};

const LOCAL: &str = "Host: localhost";

async fn exchange(lab: &Lab, request: &str, headers: &str, body: &str) -> String {
    let mut stream = TcpStream::connect(lab.control_url().trim_start_matches("http://")).await.unwrap();
    let head =
        format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    answer
}

#[tokio::test]
async fn a_bad_request_gets_a_4xx_with_its_cause_and_changes_nothing() {
    let lab = start(1).await;
    for (request, body, status, cause) in [
        ("GET /status", "", 200, "server-1"),
        ("POST /explode", "", 404, "expected one of `crash`"),
        ("GET /heal", "", 405, "takes POST"),
        ("POST /crash", "leader", 400, "not JSON"),
        ("POST /crash?target=leader", "", 400, "JSON body"),
        ("POST /crash", "", 400, "missing field `target`"),
        ("POST /crash", r#"{"taget": "leader"}"#, 400, "unknown field `taget`"),
        ("POST /crash", r#"{"target": "boss"}"#, 400, "the choices are leader"),
        ("POST /crash", r#"{"target": "server-2"}"#, 409, "there is no server-2"),
        ("POST /partition", r#"{"target": "leader"}"#, 400, "no link"),
        ("POST /drop", r#"{"frame": "reply", "path": "a"}"#, 400, "must start with '/'"),
        ("POST /drop", r#"{"frame": "reply", "operation": "make"}"#, 400, "get-children"),
        (
            "POST /hold",
            r#"{"frame": "reply", "operation": "multi", "path": "/a"}"#,
            400,
            "no path of its own",
        ),
        ("POST /expire", r#"{"client": 7}"#, 409, "no session 0x7"),
        ("POST /expire", r#"{"client": "leader"}"#, 400, "not one client"),
        ("POST /heal", r#"{"fault": 0}"#, 409, "no fault 0"),
    ] {
        let answer = exchange(&lab, request, LOCAL, body).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(cause), "{answer}");
    }
    assert_eq!(ask(&lab, "faults").await["faults"], serde_json::json!([]));
}

#[tokio::test]
async fn a_web_page_cannot_crash_a_server() {
    let lab = start(1).await;
    let origin = format!("{LOCAL}\r\nOrigin: http://page.test");
    let fetch = format!("{LOCAL}\r\nSec-Fetch-Site: cross-site");
    for headers in [&origin, &fetch, "Host: rebound.test:80"] {
        let answer = exchange(&lab, "POST /crash", headers, r#"{"target": "leader"}"#).await;
        assert!(answer.starts_with("HTTP/1.1 403"), "{answer}");
    }
    assert_eq!(ask(&lab, "status").await["leader"], "server-1");
}

#[test]
fn a_control_address_that_is_not_a_loopback_port_is_refused() {
    assert_eq!(zksim_lab::send("127.0.0.1", &Command::Status {}).unwrap_err().status, 400);
}
