//! A file that is written in full before it takes its place.
//!
//! On Linux it has no name until then, so a process that is killed leaves nothing behind. Elsewhere, and on
//! file systems without such files, it has a hidden one.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use super::places::{folder_of, follow_links};

pub struct Staged {
    target: PathBuf,
    replaces: bool,
    file: Temporary,
}

enum Temporary {
    Unnamed(File),
    Named(TempPath),
}

impl Staged {
    /// A device, a pipe or an open descriptor cannot be replaced. It is written at once, and gives `None`.
    pub fn new(path: &Path, bytes: &[u8]) -> io::Result<Option<Self>> {
        let old = match fs::metadata(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            found => found.ok(),
        };
        let is_descriptor =
            ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name));
        if is_descriptor || old.as_ref().is_some_and(|old| !old.is_file()) {
            return File::options().append(true).open(path)?.write_all(bytes).map(|()| None);
        }
        let target = follow_links(path);
        let fill = |file: &mut File| {
            old.iter().try_for_each(|old| file.set_permissions(old.permissions()))?;
            file.write_all(bytes)
        };
        let file = match system::create_unnamed(folder_of(&target)) {
            Ok(mut file) => fill(&mut file).map(|()| Temporary::Unnamed(file))?,
            Err(_) => Temporary::Named(create_named(folder_of(&target), fill)?),
        };
        Ok(Some(Self { target, replaces: old.is_some(), file }))
    }

    /// Closes the file under a hidden name. After that, to commit it needs no more room on the disk.
    pub fn close(self) -> io::Result<Self> {
        Ok(Self { file: Temporary::Named(self.file.into_named(folder_of(&self.target))?), ..self })
    }

    pub fn commit(self) -> io::Result<()> {
        match &self.file {
            Temporary::Unnamed(file) if !self.replaces && system::link(file, &self.target).is_ok() => Ok(()),
            _ => Ok(self.file.into_named(folder_of(&self.target))?.persist(&self.target)?),
        }
    }
}

impl Temporary {
    fn into_named(self, folder: &Path) -> io::Result<TempPath> {
        let mut file = match self {
            Self::Named(path) => return Ok(path),
            Self::Unnamed(file) => file,
        };
        match hidden().make_in(folder, |name| system::link(&file, name)) {
            Ok(linked) => Ok(linked.into_temp_path()),
            Err(_) => create_named(folder, |copy| {
                copy.set_permissions(file.metadata()?.permissions())?;
                file.rewind()?;
                io::copy(&mut file, copy).map(drop)
            }),
        }
    }
}

fn hidden() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".spirhone");
    builder
}

fn create_named(folder: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<TempPath> {
    // Created as any new file is, so that the umask decides its permissions.
    let created = hidden().make_in(folder, |name| File::create_new(name)).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot create a file in {}: {error}", folder.display()))
    });
    let (mut file, path) = created?.into_parts();
    fill(&mut file)?;
    // A network's file system may report a full disk only now.
    #[cfg(unix)]
    nix::unistd::close(file)?;
    Ok(path)
}

#[cfg(target_os = "linux")]
mod system {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;

    use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};
    use nix::unistd::linkat;

    use super::{File, Path, io};

    pub fn create_unnamed(folder: &Path) -> io::Result<File> {
        File::options().read(true).write(true).custom_flags(OFlag::O_TMPFILE.bits()).open(folder)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        // Before Linux 6.10, only root may link a descriptor itself.
        Ok(linkat(file, "", AT_FDCWD, name, AtFlags::AT_EMPTY_PATH).or_else(|_| {
            let own = format!("/proc/self/fd/{}", file.as_raw_fd());
            linkat(AT_FDCWD, own.as_str(), AT_FDCWD, name, AtFlags::AT_SYMLINK_FOLLOW)
        })?)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::{ErrorKind, File, Path, io};

    pub fn create_unnamed(_: &Path) -> io::Result<File> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}
