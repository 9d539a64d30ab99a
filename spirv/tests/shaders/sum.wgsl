@id(3) override scale: u32 = 2;
@group(0) @binding(0) var<storage, read_write> values: array<u32>;
var<workgroup> total: atomic<u32>;

@compute @workgroup_size(8)
fn sum(@builtin(local_invocation_index) i: u32) {
    atomicAdd(&total, subgroupAdd(values[i]) * scale);
}
