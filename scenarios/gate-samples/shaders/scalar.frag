#version 450
// Add, then scale: three samples with explicit LOD, a channel at a time.
layout(binding = 0) uniform sampler2D velocity;
layout(binding = 1) uniform sampler2D scene;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec4 packed = textureLod(velocity, uv, 0.0);
    float dx = packed.x * 0.125;
    float dy = packed.y * 0.125;
    vec4 ahead = textureLod(scene, vec2(uv.x + dx, uv.y + dy), 0.0);
    vec4 centre = textureLod(scene, uv, 0.0);
    vec4 behind = textureLod(scene, vec2(uv.x + (0.0 - dx), uv.y + -dy), 0.0);
    color.r = (ahead.r + centre.r + behind.r) * (1.0 / 3.0);
    color.g = (ahead.g + centre.g + behind.g) * (1.0 / 3.0);
    color.b = (ahead.b + centre.b + behind.b) * (1.0 / 3.0);
    color.a = 1.0;
}
