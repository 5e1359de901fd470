//! Scores one task from Rust: score MODEL WORKER=LABEL...   docs/c-library.md says how to build it.
use std::ffi::{c_char, c_int, c_void, CStr, CString};
use std::ptr::null_mut;

type Model = *mut c_void;
const UNKNOWN_NAME: c_int = 8;

#[repr(C)]
#[derive(Default)]
struct Answer {
    label: i32,
    tied: i32,
    confidence: f64,
    score: f64,
    score_error: f64,
}

#[link(name = "dsfast")]
extern "C" {
    fn dsfast_status_message(status: c_int) -> *const c_char;
    fn dsfast_load(path: *const c_char, model: &mut Model) -> c_int;
    fn dsfast_free(model: Model);
    fn dsfast_find_worker(model: Model, name: *const u8, length: usize, code: &mut i32) -> c_int;
    fn dsfast_find_class(model: Model, name: *const u8, length: usize, code: &mut i32) -> c_int;
    fn dsfast_class_name(model: Model, label: i32, length: *mut usize) -> *const c_char;
    fn dsfast_scratch_size(model: Model) -> usize;
    fn dsfast_score(model: Model, n_labels: usize, workers: *const i32, labels: *const i32,
                    answer: &mut Answer, proba: *mut f64, scratch: *mut f64) -> c_int;
}

fn check(status: c_int) -> Result<(), String> {
    match status {
        0 => Ok(()),
        _ => Err(unsafe { CStr::from_ptr(dsfast_status_message(status)) }.to_string_lossy().into()),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments.len() < 3 {
        return Err("usage: score MODEL WORKER=LABEL...".into());
    }
    let (path, mut model) = (CString::new(arguments[1].as_str())?, null_mut());
    let (mut workers, mut labels, mut answer) = (vec![], vec![], Answer::default());
    unsafe {
        check(dsfast_load(path.as_ptr(), &mut model))?;
        for given in &arguments[2..] {
            let (name, class) = given.split_once('=').ok_or("expected WORKER=LABEL")?;
            let (mut worker, mut label) = (0, 0);
            match dsfast_find_worker(model, name.as_ptr(), name.len(), &mut worker) {
                UNKNOWN_NAME => {} // a new worker, who counts as a typical one
                status => check(status)?,
            }
            check(dsfast_find_class(model, class.as_ptr(), class.len(), &mut label))?;
            workers.push(worker);
            labels.push(label);
        }
        let mut scratch = vec![0.0; dsfast_scratch_size(model)]; // one for each thread
        check(dsfast_score(model, labels.len(), workers.as_ptr(), labels.as_ptr(), &mut answer,
                           null_mut(), scratch.as_mut_ptr()))?;
        let class = CStr::from_ptr(dsfast_class_name(model, answer.label, null_mut()));
        println!("{}\t{}", class.to_string_lossy().escape_debug(), answer.confidence);
        dsfast_free(model);
    }
    Ok(())
}
