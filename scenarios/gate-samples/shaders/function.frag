#version 450
// A blur in a function, which steps along motion that arrives as an input and starts its sum at zero.
layout(binding = 0) uniform sampler2D scene;
layout(location = 0) in vec2 uv;
layout(location = 1) in vec2 velocity;
layout(location = 0) out vec4 color;

vec3 blur(vec2 at, vec2 motion) {
    vec3 sum = vec3(0.0);
    sum += texture(scene, at).rgb;
    at += motion;
    sum += texture(scene, at).rgb;
    at += motion;
    sum += texture(scene, at).rgb;
    return sum / 3.0;
}

void main() {
    vec2 motion = velocity / max(1.0, 4.0 * length(velocity));
    color = vec4(blur(uv, motion), 1.0);
}
