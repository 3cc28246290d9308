//! Checks what C passes, as far as that can be done.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;

use crate::status::{Failure, spirhone_status};

/// The words of a module. An input may be in either byte order, and a result is in the host's.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct spirhone_module {
    pub words: *const u32,
    pub count: usize,
}

impl spirhone_module {
    pub(crate) fn of(words: &[u32]) -> Self {
        Self { words: words.as_ptr(), count: words.len() }
    }

    pub(crate) unsafe fn read<'a>(self) -> Result<&'a [u32], Failure> {
        unsafe { slice(self.words, self.count, "a module's `words`") }
    }
}

fn bad(name: &str, fault: &str) -> Failure {
    Failure::new(spirhone_status::SPIRHONE_BAD_ARGUMENT, format!("{name} {fault}"))
}

fn check<T>(pointer: *const T, count: usize, name: &str) -> Result<(), Failure> {
    match () {
        _ if pointer.is_null() => Err(bad(name, "is NULL")),
        _ if !pointer.is_aligned() => Err(bad(name, "is misaligned")),
        _ if count > isize::MAX as usize / size_of::<T>() => Err(bad(name, "has an impossible count")),
        _ => Ok(()),
    }
}

pub unsafe fn slice<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T], Failure> {
    if count == 0 {
        return Ok(&[]);
    }
    check(pointer, count, name).map(|()| unsafe { std::slice::from_raw_parts(pointer, count) })
}

pub unsafe fn slice_mut<'a, T>(pointer: *mut T, count: usize, name: &str) -> Result<&'a mut [T], Failure> {
    if count == 0 {
        return Ok(&mut []);
    }
    check(pointer, count, name).map(|()| unsafe { std::slice::from_raw_parts_mut(pointer, count) })
}

pub unsafe fn reference<'a, T>(pointer: *const T, name: &str) -> Result<&'a T, Failure> {
    unsafe { slice(pointer, 1, name) }.map(|one| &one[0])
}

pub unsafe fn reference_mut<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut T, Failure> {
    unsafe { slice_mut(pointer, 1, name) }.map(|one| &mut one[0])
}

/// Where a result goes.
pub unsafe fn place<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut MaybeUninit<T>, Failure> {
    unsafe { reference_mut(pointer.cast(), name) }
}

pub unsafe fn optional_text<'a>(pointer: *const c_char, name: &str) -> Result<Option<&'a str>, Failure> {
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_str());
    text.transpose().map_err(|_| bad(name, "is not UTF-8"))
}

pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str, Failure> {
    unsafe { optional_text(pointer, name) }?.ok_or_else(|| bad(name, "is NULL"))
}

/// Takes back what `Box::into_raw` gave out, if anything.
pub unsafe fn destroy<T>(pointer: *mut T) {
    drop((!pointer.is_null()).then(|| unsafe { Box::from_raw(pointer) }));
}

pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}
