//! Transfers and collectives between the devices of one process, through the host's memory.
//!
//! Each member posts its buffer to a meeting, and once all have, works out its own result. Members
//! queue a group's collectives in the same order, so counting them names the meeting.

use cubecl_common::bytes::Bytes;
use cubecl_common::device::DeviceId;
use cubecl_core::ir::{ElemType, FloatKind, IntKind, UIntKind};
use cubecl_core::server::{
    BufferBinding, ComputeWait, CopyDescriptor, DeviceTransport, Handle, ReduceOperation,
    Reduction, Server as _, ServerCommunication, ServerError,
};
use cubecl_environment::future::block_on;
use cubecl_environment::stream::StreamId;
use cubecl_server::stream::failed_writing;
use half::{bf16, f16};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::backlog::streams;
use super::gpu::{Failure, Gpu};
use super::server::Server;

/// The members, by rank, and whether the first only sends to the second.
type Group = (Vec<DeviceId>, bool);
/// A runtime's name, a group, and how many of its meetings came before.
type MeetingId = (&'static str, Group, u64);
/// A member's buffer, or why it has none.
type Post = Result<Arc<[u8]>, ServerError>;

#[derive(Default)]
struct Meeting {
    posts: BTreeMap<DeviceId, Post>,
    /// How many members have read them.
    readers: usize,
}

/// Each is here from when its first member learns of it, until its last has read it.
static MEETINGS: Mutex<BTreeMap<MeetingId, Meeting>> = Mutex::new(BTreeMap::new());
static POSTED: Condvar = Condvar::new();

/// What a member makes of all the buffers.
#[derive(Clone, Copy)]
enum Outcome {
    Reduced(Reduction),
    /// The member's own chunk of that.
    ReducedChunk(Reduction),
    Joined,
    /// The member's own chunk of each.
    JoinedChunks,
}

/// A member's part, from its post until it has its result.
struct Part {
    meeting: Awaited,
    outcome: Outcome,
    destination: BufferBinding,
    stream: StreamId,
}

/// One device's side of its groups.
pub struct Member {
    pub device: DeviceId,
    meetings: HashMap<Group, u64>,
    /// After a failure the members' data may differ, so CubeCL has all later parts fail too.
    broken: HashMap<Group, ServerError>,
    /// The parts that wait for `sync_collective`.
    deferred: Vec<Part>,
}

impl Member {
    pub fn new(device: DeviceId) -> Member {
        Member {
            device,
            meetings: HashMap::new(),
            broken: HashMap::new(),
            deferred: Vec::new(),
        }
    }

    fn next_meeting(&mut self, runtime: &'static str, group: Group) -> Awaited {
        let count = self.meetings.entry(group.clone()).or_default();
        *count += 1;
        let id = (runtime, group, *count - 1);
        meetings().entry(id.clone()).or_default();
        Awaited(id)
    }
}

fn meetings() -> MutexGuard<'static, BTreeMap<MeetingId, Meeting>> {
    MEETINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// That a meeting has all its posts.
#[derive(Clone)]
pub struct Awaited(MeetingId);

impl Awaited {
    /// As many members read the posts. In a transfer that is one.
    fn posters(&self) -> usize {
        let (_, (members, is_transfer), _) = &self.0;
        if *is_transfer { 1 } else { members.len() }
    }

    fn is_met(&self, meetings: &BTreeMap<MeetingId, Meeting>) -> bool {
        meetings
            .get(&self.0)
            .is_none_or(|it| it.posts.len() == self.posters())
    }

    pub fn has_happened(&self) -> bool {
        self.is_met(&meetings())
    }

    pub fn wait(&self) {
        drop(POSTED.wait_while(meetings(), |meetings| !self.is_met(meetings)));
    }

    /// The last reader ends the meeting.
    fn read(&self) -> Result<Vec<Arc<[u8]>>, ServerError> {
        let mut meetings = meetings();
        let meeting = meetings.entry(self.0.clone()).or_default();
        let buffers = meeting.posts.values().cloned().collect();
        meeting.readers += 1;
        if meeting.readers == self.posters() {
            meetings.remove(&self.0);
        }
        buffers
    }
}

fn whole(buffer: BufferBinding) -> CopyDescriptor {
    let len = buffer.size_in_used() as usize;
    CopyDescriptor::new(buffer, [len].into(), [1].into(), 1)
}

impl<G: Gpu> Server<G> {
    fn post(&mut self, group: Group, source: Option<BufferBinding>, stream: StreamId) -> Awaited {
        let meeting = self.member.next_meeting(G::NAME, group);
        let id = meeting.0.clone();
        self.in_order(streams(stream, &source), None, move |server| {
            let post = match (server.member.broken.get(&id.1), source) {
                (Some(error), _) => Err(error.clone()),
                (None, None) => Ok(Arc::default()),
                (None, Some(source)) => {
                    let bytes = block_on(server.read_now(vec![whole(source)], stream));
                    bytes.map(|bytes| Arc::from(&bytes[0][..]))
                }
            };
            let device = server.member.device;
            meetings().entry(id).or_default().posts.insert(device, post);
            POSTED.notify_all();
        });
        meeting
    }

    fn begin(
        &mut self,
        outcome: Outcome,
        (source, destination): (Option<BufferBinding>, BufferBinding),
        stream: StreamId,
        mut devices: Vec<DeviceId>,
    ) -> Part {
        devices.sort();
        Part {
            meeting: self.post((devices, false), source, stream),
            outcome,
            destination,
            stream,
        }
    }

    /// Queues the rest of a part. A failure stays with its destination.
    fn finish(&mut self, part: Part) -> Result<(), ServerError> {
        let streams = streams(part.stream, [&part.destination]);
        self.in_order(streams, Some(part.meeting.clone()), |server| {
            server.complete(part)
        });
        Ok(())
    }

    fn complete(&mut self, part: Part) {
        let Awaited((_, group, _)) = &part.meeting;
        let (members, own) = (group.0.len(), self.member.device);
        let rank = group.0.partition_point(|&device| device < own);
        let result = part.meeting.read().and_then(|buffers| {
            let wholes = Vec::from_iter(buffers.iter().map(|buffer| &buffer[..]));
            let chunks = wholes.iter().map(|whole| {
                let len = whole.len() / members;
                &whole[rank * len..][..len]
            });
            match part.outcome {
                Outcome::Reduced(reduction) => reduce(reduction, &wholes),
                Outcome::ReducedChunk(reduction) => reduce(reduction, &Vec::from_iter(chunks)),
                Outcome::Joined => Ok(wholes.concat()),
                Outcome::JoinedChunks => Ok(Vec::from_iter(chunks).concat()),
            }
        });
        if let Err(error) = &result {
            self.member.broken.insert(group.clone(), error.clone());
        }
        self.deliver(result, part.destination, part.stream);
    }

    fn deliver(
        &mut self,
        result: Result<Vec<u8>, ServerError>,
        to: BufferBinding,
        stream: StreamId,
    ) {
        match result {
            Ok(bytes) => self.write_now(vec![(whole(to), Bytes::from_bytes_vec(bytes))], stream),
            Err(error) => failed_writing(self, stream, vec![to], error),
        }
    }
}

impl<G: Gpu> ServerCommunication for Server<G> {
    fn comm_init(&mut self, _: Vec<DeviceId>) -> Result<(), ServerError> {
        Ok(())
    }

    fn sync_collective(&mut self, _: StreamId) -> Result<(), ServerError> {
        let parts = std::mem::take(&mut self.member.deferred);
        parts.into_iter().try_for_each(|part| self.finish(part))
    }

    fn all_reduce(
        &mut self,
        source: BufferBinding,
        destination: BufferBinding,
        reduction: Reduction,
        stream: StreamId,
        devices: Vec<DeviceId>,
        wait: ComputeWait,
    ) -> Result<(), ServerError> {
        let buffers = (Some(source), destination);
        let part = self.begin(Outcome::Reduced(reduction), buffers, stream, devices);
        match wait {
            ComputeWait::Now => return self.finish(part),
            ComputeWait::AtSync => self.member.deferred.push(part),
        }
        Ok(())
    }

    fn all_gather(
        &mut self,
        source: BufferBinding,
        destination: BufferBinding,
        stream: StreamId,
        devices: Vec<DeviceId>,
    ) -> Result<(), ServerError> {
        let part = self.begin(
            Outcome::Joined,
            (Some(source), destination),
            stream,
            devices,
        );
        self.finish(part)
    }

    fn reduce_scatter(
        &mut self,
        source: BufferBinding,
        destination: BufferBinding,
        reduction: Reduction,
        stream: StreamId,
        devices: Vec<DeviceId>,
    ) -> Result<(), ServerError> {
        let buffers = (Some(source), destination);
        let part = self.begin(Outcome::ReducedChunk(reduction), buffers, stream, devices);
        self.finish(part)
    }

    /// Only the root has a source, so joining the posts gives that.
    fn broadcast(
        &mut self,
        source: Option<BufferBinding>,
        destination: BufferBinding,
        stream: StreamId,
        _: DeviceId,
        devices: Vec<DeviceId>,
    ) -> Result<(), ServerError> {
        let part = self.begin(Outcome::Joined, (source, destination), stream, devices);
        self.finish(part)
    }

    fn all_to_all(
        &mut self,
        source: BufferBinding,
        destination: BufferBinding,
        stream: StreamId,
        devices: Vec<DeviceId>,
    ) -> Result<(), ServerError> {
        let buffers = (Some(source), destination);
        let part = self.begin(Outcome::JoinedChunks, buffers, stream, devices);
        self.finish(part)
    }

    fn send(
        &mut self,
        source: CopyDescriptor,
        stream: StreamId,
        receiver: DeviceId,
    ) -> Result<(), ServerError> {
        let pair = vec![self.member.device, receiver];
        self.post((pair, true), Some(source.handle), stream);
        Ok(())
    }

    fn recv(
        &mut self,
        handle: Handle,
        stream: StreamId,
        sender: DeviceId,
    ) -> Result<(), ServerError> {
        let pair = vec![sender, self.member.device];
        let meeting = self.member.next_meeting(G::NAME, (pair, true));
        let allocated = self.initialize_memory(handle.memory.clone(), handle.size(), stream);
        self.in_order(vec![stream], Some(meeting.clone()), move |server| {
            let bytes = meeting.read().map(|buffers| buffers.concat());
            server.deliver(bytes, handle.binding(), stream);
        });
        allocated
    }
}

/// Declares the types that are reduced, each with the type in which it is summed.
macro_rules! reductions {
    ($($elem:expr => $ty:ty, $widen:expr, $narrow:expr;)*) => {
        pub fn transport() -> DeviceTransport {
            DeviceTransport { reduces: [$($elem),*].into() }
        }

        fn reduce(reduction: Reduction, buffers: &[&[u8]]) -> Result<Vec<u8>, ServerError> {
            let divisor = match reduction.op {
                ReduceOperation::Sum => 1,
                ReduceOperation::Mean => buffers.len() as u16,
            };
            $(if reduction.dtype == $elem {
                return Ok(sums::<$ty, _>(buffers, divisor, $widen, $narrow));
            })*
            Err(Failure::Other(format!("{} cannot be reduced", reduction.dtype)).into())
        }
    };
}

reductions! {
    ElemType::Float(FloatKind::F16) => f16, f16::to_f32, f16::from_f32;
    ElemType::Float(FloatKind::BF16) => bf16, bf16::to_f32, bf16::from_f32;
    ElemType::Float(FloatKind::Flex32) => f32, |x| x, |sum| sum;
    ElemType::Float(FloatKind::F32) => f32, |x| x, |sum| sum;
    ElemType::Float(FloatKind::F64) => f64, |x| x, |sum| sum;
    ElemType::Int(IntKind::I8) => i8, i64::from, |sum| sum as i8;
    ElemType::Int(IntKind::I32) => i32, i64::from, |sum| sum as i32;
    ElemType::Int(IntKind::I64) => i64, i128::from, |sum| sum as i64;
    ElemType::UInt(UIntKind::U8) => u8, u64::from, |sum| sum as u8;
    ElemType::UInt(UIntKind::U32) => u32, u64::from, |sum| sum as u32;
    ElemType::UInt(UIntKind::U64) => u64, u128::from, |sum| sum as u64;
}

/// Every member adds in the order of the ranks, so all get the same bits.
fn sums<T: bytemuck::Pod, Wide>(
    buffers: &[&[u8]],
    divisor: u16,
    widen: impl Fn(T) -> Wide,
    narrow: impl Fn(Wide) -> T,
) -> Vec<u8>
where
    Wide: std::iter::Sum + std::ops::Div<Output = Wide> + From<u16>,
{
    let size = size_of::<T>();
    let len = buffers.iter().map(|buffer| buffer.len()).min().unwrap_or(0);
    let mut bytes = Vec::with_capacity(len);
    for start in (0..len / size).map(|index| index * size) {
        let terms = buffers.iter().map(|buffer| &buffer[start..][..size]);
        let sum: Wide = terms.map(bytemuck::pod_read_unaligned).map(&widen).sum();
        bytes.extend_from_slice(bytemuck::bytes_of(&narrow(sum / divisor.into())));
    }
    bytes
}
