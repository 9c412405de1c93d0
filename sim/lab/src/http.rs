//! The control's two ends: `POST /COMMAND` with a JSON object, answered with one.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use bytes::Bytes;
use clap::Subcommand;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::control::Control;
use crate::{Command, Refusal};

const MAX_BODY_LEN: usize = 64 << 10;

pub(crate) async fn serve(listener: TcpListener, control: Arc<Control>) -> io::Result<()> {
    let router =
        Router::new().fallback(answer).layer(DefaultBodyLimit::max(MAX_BODY_LEN)).with_state(control);
    axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), router).await
}

async fn answer(
    State(control): State<Arc<Control>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> (StatusCode, Json<Value>) {
    let outcome = async {
        refuse_web_pages(&headers)?;
        let body =
            body.map_err(|cause| Refusal { status: cause.status().as_u16(), cause: cause.body_text() })?;
        let command = parse(&method, &uri, &body)?;
        // A task of its own, so that a caller who hangs up cannot leave a crash half done.
        tokio::spawn(async move { control.perform(command).await }).await.map_err(Refusal::failure)?
    };
    match outcome.await {
        Ok(answer) => (StatusCode::OK, Json(answer)),
        Err(Refusal { status, cause }) => (
            StatusCode::from_u16(status).expect("a refusal has a real status"),
            Json(json!({ "error": cause })),
        ),
    }
}

/// Any page can make a browser call a loopback port, directly or through a name that it points there.
fn refuse_web_pages(headers: &HeaderMap) -> Result<(), Refusal> {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let is_local =
        matches!(host.rsplit_once(':').map_or(host, |(name, _port)| name), "127.0.0.1" | "localhost");
    let is_from_page = headers.contains_key(header::ORIGIN)
        || headers.get("sec-fetch-site").is_some_and(|site| site != "none");
    if is_local && !is_from_page {
        return Ok(());
    }
    Err(Refusal {
        status: 403,
        cause: "the control takes no requests from web pages or for other hosts".into(),
    })
}

fn parse(method: &Method, uri: &Uri, body: &[u8]) -> Result<Command, Refusal> {
    let name = uri.path().trim_start_matches('/');
    if uri.query().is_some() {
        return Err(Refusal::bad("the fields go in a JSON body, not in the address"));
    }
    let fields = if body.is_empty() { Ok(json!({})) } else { serde_json::from_slice(body) };
    let fields = fields.map_err(|cause| Refusal::bad(format!("the body is not JSON: {cause}")))?;
    let command: Command = serde_json::from_value(json!({ name: fields })).map_err(|cause| Refusal {
        status: if Command::has_subcommand(name) { 400 } else { 404 },
        cause: cause.to_string(),
    })?;
    if method == Method::POST || (method == Method::GET && command.is_query()) {
        return Ok(command);
    }
    Err(Refusal { status: 405, cause: format!("/{name} takes POST, not {method}") })
}

/// Sends a command to the lab whose control is at `url`, and waits for its answer.
pub fn send(url: &str, command: &Command) -> Result<Value, Refusal> {
    let address =
        url.strip_prefix("http://").and_then(|rest| rest.trim_end_matches('/').parse::<SocketAddr>().ok());
    let address = address.filter(|address| address.ip().is_loopback());
    let address =
        address.ok_or_else(|| Refusal::bad(format!("`{url}` is not like http://127.0.0.1:PORT")))?;
    let Value::Object(tagged) = json!(command) else { unreachable!("every command has fields") };
    let (name, fields) = tagged.iter().next().expect("a command is one named object");

    let failed = |cause: ureq::Error| Refusal::failure(format!("no lab answers at {url}: {cause}"));
    let agent =
        ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false).build();
    let request = agent.new_agent().post(format!("http://{address}/{name}"));
    let mut response = request.send(fields.to_string()).map_err(failed)?;
    let answer: Value = serde_json::from_reader(response.body_mut().as_reader()).map_err(Refusal::failure)?;
    match answer["error"].as_str() {
        Some(cause) => Err(Refusal { status: response.status().as_u16(), cause: cause.to_owned() }),
        None => Ok(answer),
    }
}
