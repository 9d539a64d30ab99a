#version 450
#extension GL_EXT_control_flow_attributes : require
// A loop for spirv-opt to unroll, with its motion in a uniform buffer.
layout(binding = 0) uniform Camera { vec2 motion; float shutter; };
layout(binding = 1) uniform sampler2D scene;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec4 sum = texture(scene, uv);
    [[unroll]] for (int i = 1; i < 5; i++) {
        sum += texture(scene, uv + motion * shutter * float(i));
    }
    color = sum / 5.0;
}
