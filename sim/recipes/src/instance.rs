//! A provider's entry in the registry.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One provider of a service, stored as the JSON of Curator's `ServiceInstance`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    /// The service.
    pub name: String,
    /// Tells it from the service's other providers.
    pub id: String,
    /// Its host name or IP address.
    pub address: Option<String>,
    /// Its port.
    pub port: Option<u16>,
    /// Its port for TLS.
    pub ssl_port: Option<u16>,
    /// Anything else that consumers should know. Curator wants an object's Java class in `"@class"`.
    #[serde(default)]
    pub payload: Value,
    /// When it registered, in milliseconds since 1970. Registering fills it in.
    #[serde(default, rename = "registrationTimeUTC")]
    pub registration_time: i64,
    /// `DYNAMIC` for a provider that goes with its session, as all of ours do.
    pub service_type: Option<String>,
    /// Curator's template for the provider's URI.
    #[serde(default)]
    pub uri_spec: Value,
    /// Whether it should be given work.
    // Older Curators refuse the field, so it is written only when it matters.
    #[serde(default = "enabled", skip_serializing_if = "Clone::clone")]
    pub enabled: bool,
}

fn enabled() -> bool {
    true
}

impl Instance {
    /// Provider `id` of the service `name`, at `address:port`.
    pub fn new(name: &str, id: &str, address: &str, port: u16) -> Self {
        Self {
            name: name.into(),
            id: id.into(),
            address: Some(address.into()),
            port: Some(port),
            ssl_port: None,
            payload: Value::Null,
            registration_time: 0,
            service_type: Some("DYNAMIC".into()),
            uri_spec: Value::Null,
            enabled: true,
        }
    }

    /// `host:port`, if it is enabled and has both. The TLS port serves if it has no other.
    pub fn endpoint(&self) -> Option<String> {
        let (host, port) = (self.address.as_ref().filter(|_| self.enabled)?, self.port.or(self.ssl_port)?);
        let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
        Some(if is_bare_ipv6 { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
    }
}
