#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_null_initializer : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int TAPS = 3;
layout(constant_id = 2) const bool FLIP = false;

struct Light { vec3 position; float radius; };
layout(buffer_reference) buffer Node;
layout(buffer_reference) buffer Node { int value; Node next; };
layout(binding = 0) uniform Scene { layout(row_major) mat3x2 warp; Light lights[TAPS + 1]; };
layout(binding = 1, scalar) readonly buffer Packed { uint8_t tag; f16vec3 items[]; };
layout(binding = 2) buffer Result { int least; vec2 points[]; };
layout(push_constant) uniform Push { Node head; };
shared bool seen[4] = {};

const float WEIGHTS[3] = float[](0.25, 0.5, 0.25);
int calls = 0;

void swap(inout float a, inout float b) { float t = a; a = b; b = t; calls++; }

float pick(uint i) {
    float local[2];
    local[i & 1] = WEIGHTS[i];
    return local[0];
}

void main() {
    uint i = gl_LocalInvocationIndex;
    vec2 point = warp * lights[i].position;
    if (FLIP) swap(point.x, point.y);
    seen[i] = tag > uint8_t(3);
    barrier();
    vec3 partial;
    partial.x = warp[i].y + float(items[items.length() - 1].z);
    points[i] = seen[0] ? point * pick(i) : partial.xy;
    atomicMin(least, head.next.value + calls);
}
