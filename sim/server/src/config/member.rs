//! A `server.N` line.

/// One server of the ensemble.
pub struct Member {
    /// As `host:port`. Elections use it too, so the election port is only checked.
    pub quorum_address: String,
    pub client_host: Option<String>,
    pub client_port: Option<u16>,
}

impl Member {
    pub fn parse(line: &str) -> Result<Self, String> {
        let (servers, client) =
            line.split_once(';').map_or((line, None), |(left, right)| (left, Some(right)));
        let (host, fields) = split_host(servers.trim()).ok_or(FORM)?;
        let fields: Vec<_> = fields.split(':').collect();
        let (ports, role) = fields.split_at(fields.len().min(2));
        match role {
            [] => {}
            [role] if role.eq_ignore_ascii_case("participant") => {}
            [role] if role.eq_ignore_ascii_case("observer") => return Err("observers are not offered".into()),
            _ => return Err(FORM.into()),
        }
        let ports = ports.iter().map(|port| port.parse().ok().filter(|&port| port > 0));
        let ports: Vec<u16> = ports.collect::<Option<_>>().ok_or(FORM)?;

        let (client_host, client_port) = match client.map(str::trim) {
            None => (None, None),
            Some(client) => match split_host(client) {
                Some((host, port)) => (Some(host.to_owned()), Some(port)),
                None => (None, Some(client)),
            },
        };
        let client_port = client_port.map(str::parse).transpose().map_err(|_| FORM)?;
        Ok(Self { quorum_address: format!("{host}:{}", ports[0]), client_host, client_port })
    }
}

const FORM: &str = "expected HOST:PORT:PORT, optionally followed by :participant and ;[HOST:]CLIENT_PORT";

/// The host, with its brackets if it is IPv6, and what follows the colon after it.
fn split_host(address: &str) -> Option<(&str, &str)> {
    let end = if address.starts_with('[') { address.find(']')? + 1 } else { address.find(':')? };
    let (host, rest) = address.split_at(end);
    Some((host, rest.strip_prefix(':')?)).filter(|_| !host.is_empty() && !host.contains(char::is_whitespace))
}
