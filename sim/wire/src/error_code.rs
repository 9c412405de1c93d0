//! The errors that a reply can carry.

use std::fmt;

use crate::jute::numbered;

numbered! {
    /// Why a request failed.
    ErrorCode {
        /// The server failed inside.
        SystemError = -1,
        /// An earlier part of the same multi failed.
        RuntimeInconsistency = -2,
        /// The server found its data damaged.
        DataInconsistency = -3,
        /// The connection broke before the reply: the request may or may not have happened.
        ConnectionLoss = -4,
        /// The request could not be decoded.
        MarshallingError = -5,
        /// The server does not offer the operation.
        Unimplemented = -6,
        /// No reply came in time.
        OperationTimeout = -7,
        /// A path, flag or TTL is not valid.
        BadArguments = -8,
        /// The server has never heard of the session.
        UnknownSession = -12,
        /// The new configuration has no quorum.
        NewConfigNoQuorum = -13,
        /// Another reconfiguration is under way.
        ReconfigInProgress = -14,
        /// The request misuses the protocol.
        ApiError = -100,
        /// The node, or its parent, does not exist.
        NoNode = -101,
        /// The ACL does not allow it.
        NoAuth = -102,
        /// The node's version is not the one expected.
        BadVersion = -103,
        /// The parent is ephemeral.
        NoChildrenForEphemerals = -108,
        /// The node exists already.
        NodeExists = -110,
        /// The node has children.
        NotEmpty = -111,
        /// The session has ended.
        SessionExpired = -112,
        /// The callback is not valid.
        InvalidCallback = -113,
        /// The ACL is empty or malformed.
        InvalidAcl = -114,
        /// The credentials were refused.
        AuthFailed = -115,
        /// The session now belongs to another server.
        SessionMoved = -118,
        /// A write reached a read-only server.
        NotReadOnly = -119,
        /// A local session cannot own a node.
        EphemeralOnLocalSession = -120,
        /// There is no such watch.
        NoWatcher = -121,
        /// The request took too long.
        RequestTimeout = -122,
        /// Reconfiguration is not enabled.
        ReconfigDisabled = -123,
        /// The server insists on SASL.
        SessionClosedRequireSasl = -124,
        /// A quota is used up.
        QuotaExceeded = -125,
        /// The server shed the request.
        Throttled = -127,
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{self:?} ({})", self.code())
    }
}

impl std::error::Error for ErrorCode {}
