#version 450

layout(triangles) in;
layout(location = 0) in vec2 uv[];
layout(location = 1) patch in float height;
layout(location = 0) out vec2 result;

void main() {
    result = uv[0] * gl_TessCoord.x + uv[1] * height;
    gl_Position = gl_in[2].gl_Position * gl_TessLevelInner[1];
}
