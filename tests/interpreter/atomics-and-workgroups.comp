// Two workgroups of four. Each has its own shared sum, and all count in one buffer.
#version 460
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint count; int lowest; uint owner; uint sums[]; };
shared uint sum;

void main() {
    if (gl_LocalInvocationIndex == 0u) sum = 0u;
    barrier();
    atomicAdd(sum, gl_GlobalInvocationID.x);
    atomicAdd(count, 1u);
    atomicMin(lowest, 3 - int(gl_GlobalInvocationID.x));
    if (gl_GlobalInvocationID.x == 6u) atomicCompSwap(owner, 77u, uint(sums.length()));
    barrier();
    if (gl_LocalInvocationIndex == 3u) sums[gl_WorkGroupID.x] = sum;
}
