#version 460

struct Pair { vec2 a; dvec3 b; };
layout(location = 0) in mat2 frames[2];
layout(location = 4, component = 2) in ivec2 which;
layout(location = 0) out Block { Pair pairs[2]; layout(location = 9) flat int draw; } block;

void main() {
    precise vec2 p = frames[which.x][1] * 2.0 + 1.0;
    block.pairs[1].a = p;
    block.pairs[1].b.y = 1.0;
    block.draw = gl_DrawID + gl_BaseInstance;
    gl_Position = vec4(p, 0.0, 1.0);
    gl_ClipDistance[1] = gl_Position[which.y];
}
