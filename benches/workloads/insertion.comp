#version 450
// Local arrays: an insertion sort of twelve words in each invocation.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) writeonly buffer Dst { uint dst[]; };

void main() {
    uint id = gl_GlobalInvocationID.x, h = src[id];
    uint keys[12];
    for (uint i = 0u; i < 12u; i++) {
        h = (h ^ (h >> 15)) * 0x9e3779b1u;
        uint j = i;
        for (; j > 0u && keys[j - 1u] > h; j--) keys[j] = keys[j - 1u];
        keys[j] = h;
    }
    dst[id] = keys[3] ^ keys[h % 12u];
}
