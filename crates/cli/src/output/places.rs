//! Tells whether two paths name one file, which need not exist yet.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Equal for two paths if to write one would replace the other.
#[derive(PartialEq, Eq, Hash)]
pub struct Place(OsString);

/// Remembers folders, since resolving one costs a system call for each of its parts.
#[derive(Default)]
pub struct Places(HashMap<OsString, (PathBuf, bool)>);

impl Places {
    pub fn of(&mut self, path: &Path) -> Place {
        let place = self.resolve(path, 0).0.into_os_string();
        // These systems' disks usually ignore case.
        let ignores_case = cfg!(any(windows, target_vendor = "apple"));
        Place(if ignores_case { place.to_string_lossy().to_lowercase().into() } else { place })
    }

    /// The canonical path that a file or a folder has, or will have once it is created, and whether it exists.
    fn resolve(&mut self, path: &Path, links: usize) -> (PathBuf, bool) {
        let Some(last @ (Component::Normal(_) | Component::ParentDir)) = path.components().next_back() else {
            return (path.canonicalize().unwrap_or_else(|_| path.into()), true);
        };
        let folder = folder_of(path);
        let (mut resolved, folder_exists) = self.0.get(folder.as_os_str()).cloned().unwrap_or_else(|| {
            let found = self.resolve(folder, links);
            self.0.insert(folder.into(), found.clone());
            found
        });
        if last == Component::ParentDir {
            resolved.pop();
            return (resolved, true);
        }
        resolved.push(last);
        match (folder_exists && links < MOST_LINKS).then(|| fs::read_link(&resolved)) {
            Some(Ok(target)) => self.resolve(&folder_of(&resolved).join(target), links + 1),
            Some(Err(error)) => (resolved, error.kind() != ErrorKind::NotFound),
            None => (resolved, false),
        }
    }
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let mut places = Places::default();
    places.of(a) == places.of(b)
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file that a chain of symbolic links ends in.
pub fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}
