#version 450
// Calls: small functions with early returns and divisions.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) writeonly buffer Dst { uint dst[]; };

uint scramble(uint x) { return (x ^ (x >> 16)) * 0x85ebca6bu; }

uint divisor(uint a, uint b) {
    for (uint turn = 0u; turn < 6u; turn++) {
        if (b == 0u) return a;
        uint rest = a % b;
        a = b;
        b = rest;
    }
    return 1u;
}

uint classify(uint x) {
    if (x % 3u == 0u) return x / 7u;
    if ((x & 8u) != 0u) return scramble(x);
    return divisor(x & 0xfffu, x >> 24);
}

void main() {
    uint id = gl_GlobalInvocationID.x, h = src[id];
    for (uint i = 0u; i < 12u; i++) h = scramble(h + classify(h) + i);
    dst[id] = h;
}
