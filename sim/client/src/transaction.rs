//! Several writes that happen together or not at all.

use bytes::Bytes;
use zksim_wire::{Create, CreateMode, OpResult, Request, Response};

use crate::operations::unpack;
use crate::{Client, Error, Pending};

/// A multi that is being put together.
///
/// ```
/// # use zksim_client::{Client, CreateMode, Error};
/// # async fn claim(client: &Client, version: i32) -> Result<(), Error> {
/// let claim = client.transaction().delete("/todo/7", version).create("/doing/7", "me", CreateMode::Ephemeral);
/// match claim.commit().await {
///     Ok(_) => println!("job 7 is ours"),
///     Err(Error::Transaction { index, code }) => println!("nothing happened: part {index} met {code}"),
///     Err(error) => return Err(error),
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[must_use = "nothing happens until `commit`"]
pub struct Transaction<'a> {
    client: &'a Client,
    parts: Vec<Request>,
}

impl Client {
    /// Starts an empty transaction.
    pub fn transaction(&self) -> Transaction<'_> {
        Transaction { client: self, parts: Vec::new() }
    }
}

impl Transaction<'_> {
    fn and(mut self, part: Request) -> Self {
        self.parts.push(part);
        self
    }

    /// Adds a [`Client::create`].
    pub fn create(self, path: &str, data: impl Into<Bytes>, mode: CreateMode) -> Self {
        let create = Create { data: Some(data.into()), ..self.client.node(path, mode) };
        self.create_node(create)
    }

    /// Adds a [`Client::create_node`].
    pub fn create_node(self, create: Create) -> Self {
        self.and(Request::Create(create))
    }

    /// Adds a [`Client::delete`].
    pub fn delete(self, path: &str, version: i32) -> Self {
        self.and(Request::Delete { path: path.into(), version })
    }

    /// Adds a [`Client::set_data`].
    pub fn set_data(self, path: &str, data: impl Into<Bytes>, version: i32) -> Self {
        self.and(Request::SetData { path: path.into(), data: Some(data.into()), version })
    }

    /// Adds the condition that a node exists with this version.
    pub fn check(self, path: &str, version: i32) -> Self {
        self.and(Request::Check { path: path.into(), version })
    }

    /// Sends it, and gives a result for each part or [`Error::Transaction`] for the one that failed.
    pub fn commit(self) -> impl Pending<Vec<OpResult>> + use<> {
        let answer =
            unpack!(self.client.call(Request::Multi(self.parts)), Response::Multi(results) => results);
        async {
            let results = answer.await?;
            let failure = results.iter().enumerate().find_map(|(index, result)| match result {
                OpResult::Failed(code) => Some(Error::Transaction { index, code: *code }),
                _ => None,
            });
            failure.map_or(Ok(results), Err)
        }
    }
}
