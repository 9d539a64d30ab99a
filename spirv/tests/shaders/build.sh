#!/bin/sh
# Compiles the shaders that the tests import. The modules are committed, so that the tests need only Rust.
set -e
cd "$(dirname "$0")"
for source in *.comp *.frag *.tese *.vert; do
    glslangValidator --quiet -V --target-env vulkan1.2 -g "$source" -o "$source.spv"
done
for source in *.spvasm; do
    spirv-as --target-env vulkan1.2 "$source" -o "${source%asm}"
done
for module in *.spv; do
    spirv-val --target-env vulkan1.2 --scalar-block-layout "$module"
done
