//! Registering providers of services, and finding them by name.

use std::sync::Arc;

use zksim_client::{Client, Running};
use zksim_history::AttemptId;
use zksim_wire::{Path, path};

use crate::lock::present;
use crate::machine::{Directory, Offer};
use crate::{Error, Instance};

/// A registry of services, in the layout of Curator's `ServiceDiscovery`: `base/name/id`.
///
/// ```
/// # use zksim_recipes::{Client, Error, Instance, Registry};
/// # async fn example(client: &Client) -> Result<(), Error> {
/// let registry = Registry::new(client, "/services")?;
/// let _listed = registry.register(Instance::new("web", "web-1", "10.0.0.1", 8080)).await?;
///
/// let mut providers = registry.follow("web").await?;
/// loop {
///     println!("web is at {:?}", providers.endpoints()?);
///     providers.changed().await?;
/// }
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Registry {
    client: Client,
    base: Path,
}

impl Registry {
    /// The registry under `base`.
    pub fn new(client: &Client, base: &str) -> Result<Self, Error> {
        client.server_path(base)?;
        Ok(Self { client: client.clone(), base: base.into() })
    }

    /// Lists a provider, and lists it again after every lost session until the result is dropped.
    ///
    /// If another session has the same name and id, this waits for that one to go.
    pub async fn register(&self, mut instance: Instance) -> Result<Registration, Error> {
        let env = self.client.env();
        instance.registration_time = env.wall_millis();
        let node = self.client.server_path(&child(&child(&self.base, &instance.name)?, &instance.id)?)?;
        let offer = Offer::new(AttemptId(env.random()), &node, &instance, self.client.config());
        offer.plan().check_size()?;
        let offer = Running::start(&self.client, offer);
        let settled = offer.wait_for(|&listed| (listed != Ok(false)).then_some(listed)).await;
        settled.ok_or(Error::CLOSED)??;
        Ok(Registration(offer))
    }

    /// Starts to keep a list of a service's providers, and waits for the first.
    pub async fn follow(&self, name: &str) -> Result<Providers, Error> {
        let service = self.client.server_path(&child(&self.base, name)?)?;
        let directory =
            Running::start(&self.client, Directory::new(AttemptId(self.client.env().random()), service));
        let seen = directory.wait_for(|status| status.clone().transpose()).await.ok_or(Error::CLOSED)??;
        Ok(Providers { directory, seen })
    }

    /// The `host:port` of each enabled provider, looked up once.
    pub async fn resolve(&self, name: &str) -> Result<Vec<String>, Error> {
        self.follow(name).await?.endpoints()
    }

    /// The services that have, or lately had, providers.
    pub async fn names(&self) -> Result<Vec<String>, Error> {
        let (children, _) = present(self.client.get_children(&self.base).await)?.unwrap_or_default();
        let mut names: Vec<_> = children.iter().map(String::from).collect();
        names.sort_unstable();
        Ok(names)
    }
}

fn child(parent: &str, name: &str) -> Result<Path, Error> {
    if name.is_empty() || name.contains('/') {
        return Err(Error::Invalid(format!(
            "a service's name or id must be one non-empty part of a path, not {name:?}"
        )));
    }
    Ok(path::join(parent, name))
}

/// Keeps a provider listed. Dropping it unregisters in the background.
#[derive(Debug)]
#[must_use = "dropping a registration unregisters the provider"]
pub struct Registration(Running<Offer>);

impl Registration {
    /// Whether the provider is listed as far as the client knows, or why it no longer can be.
    pub fn is_listed(&self) -> Result<bool, Error> {
        Ok(self.0.read(|status| *status)?)
    }

    /// Waits until the provider's node is deleted or its session lost.
    pub async fn unregister(self) -> Result<(), Error> {
        self.0.finish().await;
        self.is_listed().map(drop)
    }
}

/// A service's providers, kept current. While the client has no connection, the last list stands.
#[derive(Debug)]
pub struct Providers {
    directory: Running<Directory>,
    seen: Arc<[Instance]>,
}

impl Providers {
    /// The providers now, in order of their ids, or why the list can no longer be kept.
    pub fn instances(&self) -> Result<Arc<[Instance]>, Error> {
        Ok(self.directory.read(Clone::clone)?.unwrap_or_default())
    }

    /// The `host:port` of each enabled provider.
    pub fn endpoints(&self) -> Result<Vec<String>, Error> {
        Ok(self.instances()?.iter().filter_map(Instance::endpoint).collect())
    }

    /// Waits for a list other than the first, or than the last that this returned.
    pub async fn changed(&mut self) -> Result<Arc<[Instance]>, Error> {
        let changed = self
            .directory
            .wait_for(|status| status.clone().transpose().filter(|now| now.as_ref() != Ok(&self.seen)));
        self.seen = changed.await.ok_or(Error::CLOSED)??;
        Ok(self.seen.clone())
    }
}
