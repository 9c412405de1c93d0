//! ZooKeeper's replicated state: tree, sessions, ACLs and watches.
