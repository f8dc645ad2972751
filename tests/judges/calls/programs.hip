// Each kernel takes an output and an input with one word for each work-item.
#define KERNEL extern "C" __attribute__((global)) __attribute__((amdgpu_flat_work_group_size(1, 128))) void
#define DEVICE __attribute__((device))
#define CALLED static DEVICE __attribute__((noinline))
typedef unsigned u32;

static DEVICE u32 item() { return __builtin_amdgcn_workitem_id_x(); }

static DEVICE u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

// Walks an implicit tree, with a frame that its callees write to.
static DEVICE void walk(const u32 *in, u32 node, u32 depth, u32 *total) {
  u32 own[2] = {in[node % 96], depth};
  if (depth != 0 && own[0] % 5 != 0) {
    walk(in, 2 * node + 1, depth - 1, &own[0]);
    walk(in, 2 * node + 2, depth - 1, &own[own[0] & 1]);
  }
  *total = *total * 31 + (own[0] ^ own[1]);
}

KERNEL recursive(u32 *out, const u32 *in) {
  u32 total = fibonacci(in[item()] % 8);
  walk(in, item(), 3, &total);
  out[item()] = total;
}

CALLED u32 odd_step(u32 n, u32 fuel);
CALLED u32 even_step(u32 n, u32 fuel) { return fuel == 0 ? n : 3 * (n & 2 ? odd_step : even_step)(n / 2, fuel - 1) + 1; }
CALLED u32 odd_step(u32 n, u32 fuel) { return fuel == 0 ? ~n : even_step(3 * n + 1, fuel - 1) ^ n; }

KERNEL mutual(u32 *out, const u32 *in) { out[item()] = odd_step(in[item()], item() % 9); }

struct Node {
  DEVICE virtual u32 value(u32 x) const = 0;
};
struct Constant : Node {
  u32 constant;
  DEVICE Constant(u32 constant) : constant(constant) {}
  DEVICE u32 value(u32) const override { return constant; }
};
struct Variable : Node {
  DEVICE u32 value(u32 x) const override { return x + item(); }
};
struct Sum : Node {
  const Node *left, *right;
  DEVICE Sum(const Node *left, const Node *right) : left(left), right(right) {}
  DEVICE u32 value(u32 x) const override { return left->value(x) + 7 * right->value(x >> 1); }
};

KERNEL virtual_calls(u32 *out, const u32 *in) {
  u32 x = in[item()];
  Constant constant(x >> 8);
  Variable variable;
  const Node *nodes[4] = {&constant, &variable};
  Sum inner(nodes[x & 1], nodes[x >> 1 & 1]);
  nodes[2] = &inner;
  Sum outer(nodes[x % 3], &inner);
  nodes[3] = &outer;
  out[item()] = nodes[x >> 2 & 3]->value(x);
}

struct Big {
  u32 words[40];
  char tag;
};
CALLED Big rotate(Big big, u32 by) {
  Big result;
  for (u32 i = 0; i < 40; i++) result.words[i] = big.words[(i + by) % 40]++;
  result.tag = big.tag + 1;
  return result;
}
CALLED Big reverse(Big big, u32 by) {
  for (u32 i = 0; i < 20; i++) big.words[i] ^= big.words[39 - i] + by;
  return big;
}
DEVICE Big (*const changes[2])(Big, u32) = {rotate, reverse};

KERNEL structures(u32 *out, const u32 *in) {
  Big big = {{}, 1};
  for (u32 i = 0; i < 40; i++) big.words[i] = in[(item() + i) % 96];
  Big changed = changes[in[item()] & 1](big, item());
  out[item()] = changed.words[item() % 40] + big.words[3] + changed.tag;
}

CALLED u32 sum(const u32 *words, u32 count) { return count == 0 ? 0 : 3 * sum(words + 1, count - 1) ^ *words; }

KERNEL variable_arrays(u32 *out, const u32 *in) {
  u32 total = 0;
  for (u32 round = 0; round < 3; round++) {
    u32 count = 1 + (in[item()] >> round) % 6;
    u32 words[count];
    for (u32 i = 0; i < count; i++) words[i] = in[i] + total;
    total += sum(words, count);
  }
  out[item()] = total;
}

CALLED u32 neighbour(u32 own) {
  __attribute__((shared)) u32 tile[96];
  tile[item()] = own;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  return tile[95 - item()];
}

KERNEL shared_memory(u32 *out, const u32 *in) {
  __attribute__((shared)) u32 other[96];
  other[item()] = item() * 5;
  u32 first = neighbour(in[item()]);
  out[item()] = first + other[(item() + 70) % 96];
}
