#version 450
// Matrices: each invocation makes one element of a product of 64 x 64 matrices.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) writeonly buffer Dst { uint dst[]; };

void main() {
    uint id = gl_GlobalInvocationID.x, base = id & ~4095u, row = (id >> 6) & 63u, column = id & 63u;
    precise float sum = 0.0;
    for (uint k = 0u; k < 64u; k++) {
        sum += float(src[base + row * 64u + k] >> 20) * float(src[base + k * 64u + column] >> 20);
    }
    dst[id] = floatBitsToUint(sum);
}
