#version 450
#extension GL_EXT_demote_to_helper_invocation : require
#extension GL_EXT_nonuniform_qualifier : require

layout(location = 0) in vec4 uv;
layout(location = 1) flat in int index;
layout(location = 0) out vec4 color;
layout(location = 0, index = 1) out vec4 blend;
layout(binding = 0) uniform texture2D textures[];
layout(binding = 1) uniform sampler samplers[2];
layout(binding = 2) uniform sampler2DShadow shadow;
layout(binding = 3) uniform samplerBuffer table;
layout(binding = 4, r32ui) uniform uimage2D counts[4];
layout(binding = 5, input_attachment_index = 0) uniform subpassInput previous;
layout(binding = 6) uniform sampler2D layers[4];

vec4 blur(sampler2D source) {
    return textureGatherOffsets(source, uv.xy, ivec2[](ivec2(0), ivec2(1, 0), ivec2(2, 0), ivec2(3, 0)), 1);
}

void main() {
    color = texture(nonuniformEXT(sampler2D(textures[index], samplers[index & 1])), uv.xy, 0.5);
    color += textureLod(sampler2D(textures[nonuniformEXT(index)], samplers[0]), uv.xy, 1.0);
    color.a = textureProj(shadow, uv);
    if (imageAtomicAdd(counts[nonuniformEXT(index)], ivec2(1, 2), 1u) > 9) demote;
    if (uv.w < 0.0) discard;
    blend = blur(layers[1]) + blur(layers[2]) + texelFetch(table, index) + subpassLoad(previous);
    gl_FragDepth = interpolateAtOffset(uv, vec2(0.25, 0.0)).z;
}
