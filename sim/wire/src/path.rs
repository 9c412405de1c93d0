//! Node paths and their syntax.

use std::sync::Arc;

/// A path as it was sent, which may not be valid. Cloning shares it.
pub type Path = Arc<str>;

/// Why a path cannot name a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum PathError {
    /// It does not start at the root.
    #[error("a path must start with '/'")]
    NotAbsolute,
    /// It ends with a slash, or has two in a row.
    #[error("a path must not end with '/' or contain '//'")]
    EmptyName,
    /// A name is `.` or `..`.
    #[error("a path must not contain '.' or '..' as a name")]
    RelativeName,
    /// It holds a character that ZooKeeper forbids.
    #[error("a path must not contain {0:?}")]
    Character(char),
}

/// Checks a path against ZooKeeper's rules.
pub fn validate(path: &str) -> Result<(), PathError> {
    let names = path.strip_prefix('/').ok_or(PathError::NotAbsolute)?;
    if names.is_empty() {
        return Ok(());
    }
    for name in names.split('/') {
        match name {
            "" => return Err(PathError::EmptyName),
            "." | ".." => return Err(PathError::RelativeName),
            _ => {}
        }
    }
    // With no early exit, this compiles to vector instructions.
    if names.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~')) {
        return Ok(());
    }
    // Java sees everything past U+FFFF as a pair of surrogates, which it forbids.
    let forbidden =
        |c: &char| matches!(c, '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..);
    names.chars().find(forbidden).map_or(Ok(()), |character| Err(PathError::Character(character)))
}

/// The parent and the last name. The root is its own parent, with an empty name.
pub fn split(path: &str) -> Option<(&str, &str)> {
    let (parent, name) = path.rsplit_once('/')?;
    Some((if parent.is_empty() { "/" } else { parent }, name))
}

/// The path of `parent`'s child `name`.
pub fn join(parent: &str, name: &str) -> Path {
    [parent.strip_suffix('/').unwrap_or(parent), "/", name].concat().into()
}
