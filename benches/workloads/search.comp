#version 450
// Searching: eight binary searches of a table of 4,096 words.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) writeonly buffer Dst { uint dst[]; };

void main() {
    uint id = gl_GlobalInvocationID.x, key = src[id], sum = 0u;
    for (uint i = 0u; i < 8u; i++) {
        key = key * 0x9e3779b1u + 1u;
        uint low = 0u, high = 4096u;
        while (low < high) {
            uint middle = (low + high) / 2u;
            if ((middle << 20 | src[middle] >> 12) < key) low = middle + 1u; else high = middle;
        }
        sum += low;
    }
    dst[id] = sum;
}
