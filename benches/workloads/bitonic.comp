#version 450
// Sorting: a bitonic sort of each workgroup's words, in workgroup memory.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) writeonly buffer Dst { uint dst[]; };
shared uint keys[64];

void main() {
    uint i = gl_LocalInvocationIndex;
    keys[i] = src[gl_GlobalInvocationID.x];
    for (uint run = 2u; run <= 64u; run <<= 1) {
        for (uint gap = run >> 1; gap > 0u; gap >>= 1) {
            barrier();
            uint own = keys[i], other = keys[i ^ gap];
            bool keepsLesser = ((i & run) == 0u) == ((i & gap) == 0u);
            barrier();
            keys[i] = keepsLesser ? min(own, other) : max(own, other);
        }
    }
    dst[gl_GlobalInvocationID.x] = keys[i];
}
