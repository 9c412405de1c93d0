//! The lab, driven as a test in any language would drive it.

mod faults;
mod http;
mod locks;

use serde_json::{Value, json};
use zksim_client::{Client, Config};
use zksim_host::Env;
use zksim_lab::{Lab, LabConfig, Refusal};

async fn start(servers: u8) -> Lab {
    Lab::start(LabConfig { servers, ..LabConfig::default() }).await.unwrap()
}

/// Sessions are `client-1`, `client-2` and so on, in the order in which they connect.
async fn connect(lab: &Lab) -> Client {
    Client::connect(&Env::tokio(), Config::new(lab.connect_string())).await.unwrap()
}

async fn try_to(lab: &Lab, command: &str, fields: Value) -> Result<Value, Refusal> {
    lab.perform(serde_json::from_value(json!({ command: fields })).unwrap()).await
}

async fn tell(lab: &Lab, command: &str, fields: Value) -> Value {
    try_to(lab, command, fields).await.unwrap_or_else(|refusal| panic!("{command}: {refusal}"))
}

async fn ask(lab: &Lab, command: &str) -> Value {
    tell(lab, command, json!({})).await
}

/// One field of each object in a list.
fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|row| &row[field]).collect()
}
