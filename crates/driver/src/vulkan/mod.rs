//! Runs a job through Vulkan. Every `unsafe` block here is a call of the API, on handles that the
//! enclosing `Scope` keeps alive and that only one thread uses.

#![allow(unsafe_code)]

mod device;
mod objects;
mod pipeline;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use ash::vk;
use cpu_time::ProcessTime;

use crate::job::{Binding, Job, ObjectId, Outcome};
pub use device::Device;
use objects::Objects;
use pipeline::Pipeline;

type Cleanup<'a> = Box<dyn FnOnce() + 'a>;

/// Destroys the handles that were made in it, the last first.
struct Scope<'a> {
    device: &'a Device,
    cleanups: RefCell<Vec<Cleanup<'a>>>,
}

type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>);

impl<'a> Scope<'a> {
    fn new(device: &'a Device) -> Self {
        Scope { device, cleanups: RefCell::default() }
    }

    fn own<T: Copy + 'a>(&self, handle: T, destroy: Destroy<T>) -> T {
        let raw = &self.device.raw;
        self.cleanups.borrow_mut().push(Box::new(move || unsafe { destroy(raw, handle, None) }));
        handle
    }

    /// Runs the commands that `record` makes, and waits until the host can see their results.
    fn submit(&self, record: impl FnOnce(vk::CommandBuffer) -> Result<()>) -> Result<Duration> {
        let raw = &self.device.raw;
        unsafe {
            let pool = self
                .own(raw.create_command_pool(&Default::default(), None)?, ash::Device::destroy_command_pool);
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = raw.allocate_command_buffers(&info)?;
            raw.begin_command_buffer(commands[0], &Default::default())?;
            record(commands[0])?;
            let barrier = vk::MemoryBarrier::default()
                .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
                .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
            let all = vk::PipelineStageFlags::ALL_COMMANDS;
            let readers = all | vk::PipelineStageFlags::HOST;
            raw.cmd_pipeline_barrier(commands[0], all, readers, Default::default(), &[barrier], &[], &[]);
            raw.end_command_buffer(commands[0])?;
            let start = ProcessTime::now();
            raw.queue_submit(
                self.device.queue,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                vk::Fence::null(),
            )?;
            raw.queue_wait_idle(self.device.queue)?;
            Ok(start.elapsed())
        }
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.cleanups.take().into_iter().rev().for_each(|cleanup| cleanup());
    }
}

impl Device {
    /// Runs the job in this process. The modules must be valid, and even then a driver may crash on them:
    /// [`Worker`](crate::Worker) guards against that.
    pub fn run(&self, job: &Job) -> Result<Outcome> {
        self.take_complaints();
        let scope = Scope::new(self);
        let preamble = job.preamble.as_ref().map(|preamble| {
            let (output, stages) = (&preamble.output, vk::ShaderStageFlags::COMPUTE.as_raw());
            let is_visible = |it: &&Binding| {
                (it.set, it.binding) != (output.set, output.binding)
                    && it.descriptor != vk::DescriptorType::INPUT_ATTACHMENT.as_raw()
            };
            let visible = job.bindings.iter().filter(is_visible).chain([output]);
            let bindings = visible.map(|binding| Binding { stages, ..binding.clone() }).collect();
            Pipeline::new(&scope, job, std::slice::from_ref(&preamble.stage), bindings, stages)
        });
        let preamble = preamble.transpose()?;
        let start = ProcessTime::now();
        let pipeline = Pipeline::new(&scope, job, &job.stages, job.bindings.clone(), job.push_stages)?;
        let mut outcome = Outcome { creation_time: start.elapsed(), ..Outcome::default() };
        for (round, &groups) in job.groups.iter().enumerate() {
            let scope = Scope::new(self);
            let objects = Objects::upload(&scope, job, round)?;
            if let Some(preamble) = &preamble {
                scope.submit(|commands| preamble.record(&scope, commands, &objects, [1; 3]))?;
            }
            outcome
                .run_times
                .push(scope.submit(|commands| pipeline.record(&scope, commands, &objects, groups))?);
            let changes: BTreeMap<ObjectId, Vec<u8>> = objects.changes(&scope)?;
            outcome.rounds.push(changes);
        }
        outcome.complaints = self.take_complaints();
        Ok(outcome)
    }
}
