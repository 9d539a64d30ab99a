#version 450
// Filters: a 5 x 5 blur of an image of 512 x 512 words.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) writeonly buffer Dst { uint dst[]; };

void main() {
    int id = int(gl_GlobalInvocationID.x), x = id % 512, y = id / 512;
    uint sum = 0u;
    for (int dy = -2; dy <= 2; dy++) {
        for (int dx = -2; dx <= 2; dx++) {
            uint texel = src[clamp(y + dy, 0, 511) * 512 + clamp(x + dx, 0, 511)];
            sum += (texel & 0xffffu) * uint((3 - abs(dx)) * (3 - abs(dy)));
        }
    }
    dst[id] = sum / 81u;
}
