//! Tells whether two paths name one file, which need not exist yet.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Equal for two paths if to write one would replace the other.
#[derive(PartialEq, Eq, Hash)]
pub struct Place(OsString);

/// Remembers folders, since resolving one costs a system call for each of its parts.
#[derive(Default)]
pub struct Places(HashMap<OsString, PathBuf>);

impl Places {
    pub fn of(&mut self, path: &Path) -> Place {
        let place = self.resolve(path).into_os_string();
        // These systems' disks usually ignore case.
        let ignores_case = cfg!(any(windows, target_vendor = "apple"));
        Place(if ignores_case { place.to_string_lossy().to_lowercase().into() } else { place })
    }

    /// The canonical path that a file or a folder will have once it is created.
    fn resolve(&mut self, path: &Path) -> PathBuf {
        let path = follow_links(path);
        let (Some(last @ (Component::Normal(_) | Component::ParentDir)), folder) =
            (path.components().next_back(), folder_of(&path))
        else {
            return path.canonicalize().unwrap_or(path);
        };
        let mut resolved = self.0.get(folder.as_os_str()).cloned().unwrap_or_else(|| {
            // A cycle of links ends on this entry.
            self.0.insert(folder.into(), folder.into());
            let resolved = self.resolve(folder);
            self.0.insert(folder.into(), resolved.clone());
            resolved
        });
        match last {
            Component::ParentDir => _ = resolved.pop(),
            name => resolved.push(name),
        }
        resolved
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
