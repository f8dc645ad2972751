// After a change, run: glslangValidator -g0 --target-env vulkan1.1 sample.comp -o sample.spv
#version 460
#extension GL_KHR_shader_subgroup_arithmetic : enable
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int COUNT = 2;
struct Item { uint key; vec3 place; };
layout(set = 1, binding = 0, row_major) restrict buffer Data { mat2x3 m; uint words[]; };
layout(set = 0, binding = 5) uniform Settings { Item items[2]; };
layout(push_constant) uniform Push { uint bias; };
shared uint total;
uint calls = 0;

uint weigh(inout bvec2 seen, uint x) {
    calls++;
    seen[x % 2] = true;
    switch (x) {
    case 0: return items[1].key;
    case 1: return uint(length(m[1]));
    default: return findMSB(x);
    }
}

void main() {
    uint id = gl_LocalInvocationID.x, local[COUNT + 1];
    bvec2 seen = bvec2(false);
    if (id == 0) total = bias;
    barrier();
    for (int k = 0; k <= COUNT; k++) local[k] = weigh(seen, id + k);
    atomicAdd(total, subgroupAdd(local[id % 2]));
    barrier();
    words[id] = total + 1000 * calls + 10000 * words.length() + uint(all(seen));
}
