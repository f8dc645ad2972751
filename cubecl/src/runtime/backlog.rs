//! Work that waits for other devices.
//!
//! A server must never block on a peer, which may itself need that server for a transfer. So a
//! collective whose peers are late goes into a backlog, and so does later work on its streams.

use cubecl_core::client::Client;
use cubecl_core::server::{BufferBinding, ServerError};
use cubecl_environment::future::DynFut;
use cubecl_environment::stream::StreamId;
use std::collections::HashSet;
use std::sync::mpsc;

use super::collectives::Awaited;
use super::gpu::Gpu;
use super::server::Server;

type Work<G> = Box<dyn FnOnce(&mut Server<G>) + Send>;

pub struct Entry<G: Gpu> {
    /// Its own, and those that own its buffers.
    streams: Vec<StreamId>,
    awaited: Option<Awaited>,
    work: Work<G>,
}

pub fn streams<'a>(
    own: StreamId,
    buffers: impl IntoIterator<Item = &'a BufferBinding>,
) -> Vec<StreamId> {
    let owners = buffers.into_iter().map(|buffer| buffer.stream);
    owners.chain([own]).collect()
}

impl<G: Gpu> Server<G> {
    /// Does work after all that came before it on these streams, and once `awaited` has happened.
    pub(super) fn in_order(
        &mut self,
        streams: Vec<StreamId>,
        awaited: Option<Awaited>,
        work: impl FnOnce(&mut Self) + Send + 'static,
    ) {
        let late = awaited.filter(|awaited| !awaited.has_happened());
        if late.is_none() && self.backlog.is_empty() {
            return work(self);
        }
        if let Some(awaited) = late.clone() {
            let device = self.member.device;
            // No other call need come, so this one brings the server back to its backlog.
            std::thread::spawn(move || {
                awaited.wait();
                Client::load::<Self>(device).flush().ok();
            });
        }
        self.backlog.push(Entry {
            streams,
            awaited: late,
            work: Box::new(work),
        });
        self.catch_up();
    }

    /// The same for work that has a result.
    pub(super) fn answer_in_order<T: Send + 'static>(
        &mut self,
        streams: Vec<StreamId>,
        work: impl FnOnce(&mut Self) -> DynFut<Result<T, ServerError>> + Send + 'static,
    ) -> DynFut<Result<T, ServerError>> {
        if self.backlog.is_empty() {
            return work(self);
        }
        let (sender, receiver) = mpsc::channel();
        self.in_order(streams, None, move |server| drop(sender.send(work(server))));
        Box::pin(async move {
            let answer = receiver.recv().map_err(|_| ServerError::TornDown)?;
            answer.await
        })
    }

    /// Does each entry that is ready and shares no stream with an earlier one that is not.
    pub(super) fn catch_up(&mut self) {
        let (mut held, mut waiting) = (HashSet::new(), Vec::new());
        for entry in std::mem::take(&mut self.backlog) {
            let is_held = entry.streams.iter().any(|stream| held.contains(stream));
            if is_held || entry.awaited.as_ref().is_some_and(|it| !it.has_happened()) {
                held.extend(entry.streams.iter().copied());
                waiting.push(entry);
            } else {
                (entry.work)(self);
            }
        }
        self.backlog = waiting;
    }
}
