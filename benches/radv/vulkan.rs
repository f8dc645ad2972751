//! Just enough of Vulkan to make RADV compile a compute shader. The loader is opened at run time.

#![allow(unsafe_code)]

use libloading::Library;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{from_ref, null};

type Handle = u64;
type Create = unsafe extern "C" fn(Handle, *const c_void, *const c_void, *mut Handle) -> i32;

const VULKAN_1_3: u32 = 1 << 22 | 3 << 12;
const COMPUTE_STAGE: u32 = 0x20;
const STORAGE_BUFFER: u32 = 7;
const MAX_PUSH_CONSTANT_BYTES: u32 = 128;

/// One of Vulkan's structures: its type, no extension, and its other fields.
#[repr(C)]
struct Info<T>(u32, *const c_void, T);

fn info<T>(kind: u32, fields: T) -> Info<T> {
    Info(kind, null(), fields)
}

#[repr(C)]
struct Application(*const c_char, u32, *const c_char, u32, u32);
/// Flags, the application, and no layers or extensions.
#[repr(C)]
struct Instance(u32, *const Info<Application>, [u64; 4]);
/// Flags, the family, and the queues' priorities.
#[repr(C)]
struct Queues(u32, u32, u32, *const f32);
/// Flags and a list, and then `T`.
#[repr(C)]
struct List<Item, T>(u32, u32, *const Item, T);
/// A binding's number, type, count, stages and samplers.
#[repr(C)]
struct Binding([u32; 4], *const c_void);
#[repr(C)]
struct PushConstants(u32, *const [u32; 3]);
#[repr(C)]
struct Module(u32, usize, *const u32);
/// Flags, the stage, the module, the entry point and no specialisation.
#[repr(C)]
struct Stage(u32, u32, Handle, *const c_char, *const c_void);
/// Flags, the stage, the layout and no base pipeline.
#[repr(C)]
struct Pipeline(u32, Info<Stage>, Handle, Handle, i32);

pub struct Radv {
    library: Library,
    device: Handle,
    pub name: String,
    create_pipelines: unsafe extern "C" fn(
        Handle,
        Handle,
        u32,
        &Info<Pipeline>,
        *const c_void,
        &mut Handle,
    ) -> i32,
    destroy_pipeline: unsafe extern "C" fn(Handle, Handle, *const c_void),
}

/// What a pipeline is made from.
pub struct Shader {
    module: Handle,
    layout: Handle,
    entry_point: CString,
}

/// # Safety
/// `T` must be the function's type.
unsafe fn function<T: Copy>(library: &Library, name: &str) -> Result<T, String> {
    unsafe { library.get(name.as_bytes()) }
        .map(|symbol| *symbol)
        .map_err(|error| error.to_string())
}

/// # Safety
/// The function must take a parent, this structure, an allocator and the place for its result.
unsafe fn create<T>(
    library: &Library,
    name: &str,
    parent: Handle,
    info: &Info<T>,
) -> Result<Handle, String> {
    let mut made = 0;
    let status = unsafe {
        function::<Create>(library, name)?(parent, from_ref(info).cast(), null(), &mut made)
    };
    if status == 0 {
        Ok(made)
    } else {
        Err(format!("{name} fails with {status}"))
    }
}

impl Radv {
    /// Opens a Vega 10 that does not exist, with every cache off. No other thread may be running.
    pub fn load() -> Result<Radv, String> {
        const ADVICE: &str = "install Debian's libvulkan1 and mesa-vulkan-drivers";
        // SAFETY: there is one thread, and the types and structures are those of Vulkan's header.
        unsafe {
            for (name, value) in [
                ("RADV_FORCE_FAMILY", "vega10"),
                ("RADV_DEBUG", "nocache"),
                ("MESA_SHADER_CACHE_DISABLE", "true"),
            ] {
                std::env::set_var(name, value);
            }
            let library =
                Library::new("libvulkan.so.1").map_err(|error| format!("{error}; {ADVICE}"))?;
            let (application, mut instance) =
                (info(0, Application(null(), 0, null(), 0, VULKAN_1_3)), 0);
            let create_instance: unsafe extern "C" fn(
                &Info<Instance>,
                *const c_void,
                &mut Handle,
            ) -> i32 = function(&library, "vkCreateInstance")?;
            if create_instance(
                &info(1, Instance(0, &application, [0; 4])),
                null(),
                &mut instance,
            ) != 0
            {
                return Err(format!("Vulkan has no driver; {ADVICE}"));
            }
            let enumerate: unsafe extern "C" fn(Handle, &mut u32, &mut [Handle; 16]) -> i32 =
                function(&library, "vkEnumeratePhysicalDevices")?;
            let describe: unsafe extern "C" fn(Handle, &mut [u64; 128]) =
                function(&library, "vkGetPhysicalDeviceProperties")?;
            let (mut count, mut adapters) = (16, [0; 16]);
            enumerate(instance, &mut count, &mut adapters);
            let mut named = adapters[..count as usize]
                .iter()
                .filter(|&&adapter| adapter != 0)
                .map(|&adapter| {
                    // The name follows five words.
                    let mut properties = [0; 128];
                    describe(adapter, &mut properties);
                    (
                        adapter,
                        CStr::from_ptr(properties.as_ptr().cast::<c_char>().add(20))
                            .to_string_lossy()
                            .into_owned(),
                    )
                });
            let (adapter, name) = named
                .find(|(_, name)| name.contains("RADV"))
                .ok_or(format!("RADV is missing; {ADVICE}"))?;
            let queues = info(2, Queues(0, 0, 1, &1.0));
            Ok(Radv {
                device: create(
                    &library,
                    "vkCreateDevice",
                    adapter,
                    &info(3, List(0, 1, &queues, [0_u64; 5])),
                )?,
                name,
                create_pipelines: function(&library, "vkCreateComputePipelines")?,
                destroy_pipeline: function(&library, "vkDestroyPipeline")?,
                library,
            })
        }
    }

    /// Makes the module, and a layout with the bindings that the kernel's arguments name. Every
    /// buffer counts as a storage buffer, since RADV lays both kinds out alike.
    pub fn prepare(&self, module: &[u8], kernel: &rgcn::Kernel) -> Result<Shader, String> {
        let mut sets = Vec::<BTreeMap<u32, u32>>::new();
        for argument in kernel
            .arguments
            .iter()
            .filter(|argument| argument.kind == rgcn::ArgumentKind::Buffer)
        {
            let mut numbers = argument
                .name
                .split(|character: char| !character.is_ascii_digit())
                .filter_map(|digits| digits.parse::<u32>().ok());
            let (set, binding) = numbers
                .next()
                .zip(numbers.next())
                .ok_or("the module is not a shader")?;
            sets.resize_with(sets.len().max(set as usize + 1), BTreeMap::new);
            *sets[set as usize].entry(binding).or_default() += 1;
        }
        let words = Vec::from_iter(
            module
                .as_chunks()
                .0
                .iter()
                .map(|&word| u32::from_le_bytes(word)),
        );
        // SAFETY: the structures are those of Vulkan's header, and what they point to outlives each
        // call.
        unsafe {
            let layouts = sets.iter().map(|set| {
                let bindings = Vec::from_iter(set.iter().map(|(&number, &count)| {
                    Binding([number, STORAGE_BUFFER, count, COMPUTE_STAGE], null())
                }));
                create(
                    &self.library,
                    "vkCreateDescriptorSetLayout",
                    self.device,
                    &info(32, List(0, bindings.len() as u32, bindings.as_ptr(), ())),
                )
            });
            let layouts = layouts.collect::<Result<Vec<_>, _>>()?;
            let pushed = PushConstants(1, &[COMPUTE_STAGE, 0, MAX_PUSH_CONSTANT_BYTES]);
            Ok(Shader {
                module: create(
                    &self.library,
                    "vkCreateShaderModule",
                    self.device,
                    &info(16, Module(0, module.len(), words.as_ptr())),
                )?,
                layout: create(
                    &self.library,
                    "vkCreatePipelineLayout",
                    self.device,
                    &info(30, List(0, layouts.len() as u32, layouts.as_ptr(), pushed)),
                )?,
                entry_point: CString::new(kernel.name.as_str())
                    .map_err(|error| error.to_string())?,
            })
        }
    }

    /// Creates a pipeline, and frees it.
    pub fn compile(&self, shader: &Shader) -> Result<(), String> {
        let stage = info(
            18,
            Stage(
                0,
                COMPUTE_STAGE,
                shader.module,
                shader.entry_point.as_ptr(),
                null(),
            ),
        );
        let mut pipeline = 0;
        // SAFETY: the handles are this device's.
        unsafe {
            let status = (self.create_pipelines)(
                self.device,
                0,
                1,
                &info(29, Pipeline(0, stage, shader.layout, 0, -1)),
                null(),
                &mut pipeline,
            );
            (self.destroy_pipeline)(self.device, pipeline, null());
            if status == 0 {
                Ok(())
            } else {
                Err(format!("RADV fails with {status}"))
            }
        }
    }
}
