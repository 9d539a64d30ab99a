#version 450
#extension GL_EXT_nonuniform_qualifier : require
// A bindless material: each primitive picks its own parameters, textures and sampler.

layout(location = 0) in vec2 uv;
layout(location = 1) flat in uint material;
layout(location = 2) flat in uint filtering;
layout(location = 0) out vec4 color;

layout(binding = 0) uniform texture2D albedos[8];
layout(binding = 1) uniform texture2D emissives[8];
layout(binding = 2) uniform sampler samplers[4];
layout(binding = 3) uniform Material {
    vec4 tint;
    float glow;
} materials[8];

void main() {
    vec4 tint = materials[nonuniformEXT(material)].tint;
    float glow = materials[nonuniformEXT(material)].glow;
    vec4 albedo = texture(nonuniformEXT(sampler2D(albedos[material], samplers[filtering])), uv);
    vec4 emissive = texture(nonuniformEXT(sampler2D(emissives[material], samplers[filtering])), uv);
    color = albedo * tint + emissive * glow;
}
