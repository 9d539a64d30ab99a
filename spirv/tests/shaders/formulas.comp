#version 450
// Each check stores an expression of variables, then the same expression of constants, which glslang folds.

layout(binding = 0) buffer Pairs { vec4 pair; };

#define SAME(actual, expected) pair = vec4(actual); pair = vec4(expected);
#define CHECK(expression) \
    { VALUES(highp) pair = vec4(expression); } \
    { VALUES(const) pair = vec4(expression); }
#define VALUES(Q) \
    Q vec3 a = vec3(0.6, -0.8, 0.0); Q vec3 b = vec3(0.36, 0.48, -0.8); Q vec4 c = vec4(-1.5, -0.3, 0.7, 2.5); \
    Q mat2x3 wide = mat2x3(1, 2, 3, 5, 7, 11); Q uint word = 0x8000c123u; Q int negative = -37;
#define BYTES(word) (uvec4(word) >> uvec4(0, 8, 16, 24) & 255u)

void main() {
    CHECK(dot(a, b))
    CHECK(vec4(cross(a, b), length(c)))
    CHECK(normalize(c) * distance(a, b))
    CHECK(reflect(a, b).xyzz)
    CHECK(refract(a, b, 0.75).xyzz)
    CHECK(refract(a, b, 2.0).xyzz)
    CHECK(vec4(faceforward(a, a, b).xy, faceforward(a, b, b).xy))
    CHECK(radians(c) + degrees(c))
    CHECK((wide * c.xy).xyzz)
    CHECK((b * wide).xyxy)
    CHECK((outerProduct(c.xy, b) * wide)[1].xyxy)
    CHECK(BYTES(packUnorm2x16(c.zw)))
    CHECK(BYTES(packSnorm2x16(c.xy)))
    CHECK(vec4(unpackUnorm2x16(word), unpackSnorm2x16(word)))
    CHECK(ivec4(negative >> 2, negative / 5, int(word >> 31), abs(negative)))

    VALUES(highp)
    SAME(transpose(wide)[2].xyxy, vec2(3, 11).xyxy)
    SAME(BYTES(packUnorm4x8(c)), vec4(0, 0, 178, 255))
    SAME(BYTES(packSnorm4x8(c)), vec4(129, 218, 89, 127))
    SAME(BYTES(packHalf2x16(c.xw)), vec4(0, 0xbe, 0, 0x41))
    SAME(unpackSnorm4x8(word), vec4(35, -63, 0, -127) / 127.0)
    mat4 m = mat4(2, 0, 1, 3, 1, 4, 0, 1, 0, 2, 5, 1, 3, 1, 1, 7);
    SAME(vec4(determinant(m), determinant(mat3(m)), determinant(mat2(m)), 0), vec4(114, 42, 8, 0))
    SAME(inverse(m) * (m * c), c)
    SAME((inverse(mat3(m)) * (mat3(m) * b)).xyzz, b.xyzz)
    vec4 whole;
    ivec4 exponent;
    SAME(modf(c, whole), vec4(-0.5, -0.3, 0.7, 0.5))
    SAME(whole, vec4(-1, 0, 0, 2))
    SAME(frexp(c, exponent), vec4(-0.75, -0.6, 0.7, 0.625))
    SAME(ldexp(vec4(1), exponent), vec4(2, 0.5, 1, 4))
    uvec4 r;
    r.x = uaddCarry(word, word, r.y);
    r.z = usubBorrow(1u, word, r.w);
    SAME(r & 0xffffu, uvec4(0x8246, 1, 0x3ede, 1))
    ivec2 product;
    imulExtended(negative, 1 << 30, product.x, product.y);
    SAME(ivec4(product.x, product.y >> 30, bitfieldExtract(negative, 1, 5), findMSB(negative)), ivec4(-10, -1, 13, 5))
}
