#version 450
// Scale each sample, then add: four samples with implicit LOD, a colour at a time.
layout(binding = 0) uniform sampler2D velocity;
layout(binding = 1) uniform sampler2D scene;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec4 centre = texture(scene, uv);
    vec2 motion = (texture(velocity, uv).xy - 0.5) * vec2(0.0625, 0.125);
    motion *= centre.a;
    vec3 sum = centre.rgb / 4.0;
    sum += texture(scene, uv - motion).rgb / 4.0;
    sum += texture(scene, uv - motion * 2.0).rgb / 4.0;
    sum += texture(scene, uv - motion * 3.0).rgb / 4.0;
    color = vec4(sum, centre.a * 2.0);
}
