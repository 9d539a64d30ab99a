// The OpenCL source of the kernels in kernels.lane that have longer names. offsets.txt says how to compile it.

#define KERNEL __attribute__((intel_reqd_sub_group_size(SG))) kernel void

#ifdef cl_khr_fp64
KERNEL groups(global uint *o, uchar k, double d) { o[get_group_id(0)] = get_num_groups(1) + k + (uint)d; }

KERNEL huge(int n, double16 w, global double *o, long8 v) { o[get_local_id(2)] = w.sf + v.s1 + n; }

typedef struct { short x; double y; } P;
typedef struct { char t; P p[2]; float2 v; } Q;
KERNEL nested(Q q, global double *o, char z) {
  o[get_local_id(0)] = q.t + q.p[0].x + q.p[0].y + q.p[1].x + q.p[1].y + q.v.x + q.v.y + z;
}
#endif

KERNEL widths(char2 a, short3 b, global int *o, long2 c, char3 d, int8 e, short f) {
  o[get_global_id(1)] = a.y + b.z + (int)c.y + d.x + e.s7 + f;
}

typedef struct { int a; long b; } A;
typedef struct { uchar c[3]; float d; } B;
KERNEL pair(A a, float s, B b, global float *o) { o[0] = a.a + a.b + s + b.c[0] + b.c[1] + b.c[2] + b.d; }

KERNEL tiles(local short *a, constant int *k, local int8 *b, global int *o, local long *c) {
  size_t i = get_local_id(0);
  a[i] = k[i]; b[i] = k[0]; c[i] = i;
  barrier(CLK_LOCAL_MEM_FENCE);
  o[i] = a[i ^ 1] + b[i ^ 1].s2 + c[i ^ 1];
}

KERNEL volume(read_only image3d_t v, global int *o, read_only image2d_array_t l) {
  o[0] = get_image_width(v) + get_image_height(v) + get_image_depth(v) + get_image_array_size(l)
    + get_image_channel_order(l) + get_image_channel_data_type(v);
}

KERNEL ranges(global uint *o, float3 v) {
  o[get_global_id(0)] = get_work_dim() + get_global_size(0) + get_local_size(1) + get_num_groups(2)
    + get_global_offset(0) + (uint)v.z;
}

KERNEL sampled(sampler_t s, global float4 *o, read_only image2d_t a, float2 p) {
  o[get_local_id(0)] = read_imagef(a, s, p);
}

KERNEL unused(global int *o, global int *never, int4 idle, short n) { o[0] = n; }

KERNEL subgroups(global uint *o) { o[0] = get_sub_group_id() + get_num_sub_groups(); }

KERNEL skipped(local long16 *t, global long *o, int16 w) {
  size_t i = get_local_id(0);
  t[i] = w.s1;
  barrier(CLK_LOCAL_MEM_FENCE);
  o[i] = t[i ^ 1].s5 + w.sf;
}
