// What `auto` times a GPU with. It is tiny, so that compiling it takes little of the time allowed.
// Each invocation updates `run` vectors of the buffer, with 16 multiply-adds for each round.
//
//   rounds   0 to time memory alone
//   run      vectors to an invocation
//   stride   the distance between them: 1 on a software adapter, and a workgroup on hardware

struct Parameters { rounds: u32, run: u32, stride: u32 }

@group(0) @binding(0) var<uniform> params: Parameters;
@group(0) @binding(1) var<storage, read_write> values: array<vec4<f32>>;

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
  let first = group.x * 64u * params.run + local * select(1u, params.run, params.stride == 1u);
  for (var i = 0u; i < params.run; i++) {
    let at = first + i * params.stride;
    let x = values[at];
    var a = x;
    var b = x.yzwx;
    var c = x.zwxy;
    var d = x.wxyz;
    for (var round = 0u; round < params.rounds; round++) {
      a = fma(a, x, x);
      b = fma(b, x, x);
      c = fma(c, x, x);
      d = fma(d, x, x);
    }
    values[at] = a + b + c + d;
  }
}
