// Which operators a tangle has. Draft::tangle joins them.
#include "catalog/tangles.h"

#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

enum class Theme : uint8_t { moves, arithmetic, logic, reductions, layers, images };

/// Operators that an optimiser treats alike. Each is defined for any operands that eager PyTorch
/// accepts, and its family gives the exact type of its result.
struct Kind {
  Theme theme;
  /// How many rewrites are about it, roughly; and how many move it past, or fold it into, others.
  int weight, weight_beside_others;
  std::string_view members;
};

constexpr Kind kKinds[] = {
    {Theme::moves, 8, 10, "permute permute permute transpose.int transpose.int t"},
    {Theme::moves, 7, 8, "reshape reshape reshape view view flatten.using_ints unflatten.int"},
    {Theme::moves, 2, 1, "unsqueeze"},
    {Theme::moves, 2, 1, "squeeze.dim squeeze.dim squeeze.dims squeeze"},
    {Theme::moves, 7, 4, "slice.Tensor slice.Tensor slice.Tensor slice.Tensor narrow"},
    {Theme::moves, 3, 1, "select.int"},
    {Theme::moves, 4, 1, "split_with_sizes split_with_sizes split.Tensor chunk unbind.int"},
    {Theme::moves, 7, 4, "cat cat cat stack"},
    {Theme::moves, 3, 2, "expand expand expand repeat repeat_interleave.self_int"},
    {Theme::moves, 3, 2, "constant_pad_nd constant_pad_nd pad"},
    {Theme::moves, 1, 0, "flip flip roll tril triu"},
    {Theme::moves, 2, 1, "index_select index_select gather index.Tensor"},
    {Theme::moves, 2, 0,
     "slice_scatter slice_scatter select_scatter index_put scatter_add scatter.value index_add"},
    {Theme::arithmetic, 6, 8, "add.Tensor add.Tensor add.Tensor sub.Tensor sub.Tensor rsub.Scalar"},
    {Theme::arithmetic, 6, 8, "mul.Tensor mul.Tensor div.Tensor"},
    {Theme::arithmetic, 2, 1, "neg neg abs sign"},
    {Theme::arithmetic, 2, 1, "pow.Tensor_Scalar pow.Tensor_Scalar pow.Tensor_Tensor square"},
    {Theme::arithmetic, 2, 0, "sqrt rsqrt reciprocal exp log"},
    {Theme::arithmetic, 1, 0, "floor ceil round trunc"},
    {Theme::arithmetic, 1, 0, "div.Tensor_mode floor_divide remainder.Scalar fmod.Scalar"},
    {Theme::arithmetic, 2, 1, "maximum minimum"},
    {Theme::arithmetic, 3, 3, "relu relu relu relu6 clamp clamp hardtanh clamp_min clamp_max"},
    {Theme::arithmetic, 2, 1,
     "sigmoid sigmoid tanh gelu silu leaky_relu elu hardswish hardsigmoid softplus prelu"},
    {Theme::arithmetic, 3, 4, "to.dtype"},
    {Theme::arithmetic, 1, 1, "clone contiguous detach full_like zeros_like ones_like"},
    {Theme::logic, 2, 0,
     "gt.Scalar ge.Scalar lt.Scalar eq.Scalar ne.Scalar gt.Tensor le.Tensor eq.Tensor"},
    {Theme::logic, 1, 0, "logical_not logical_not logical_and logical_or any.dim all.dim"},
    {Theme::logic, 2, 1, "where.self where.self where.ScalarOther masked_fill.Scalar"},
    {Theme::reductions, 5, 2, "sum.dim_IntList sum.dim_IntList mean.dim mean.dim sum mean"},
    {Theme::reductions, 2, 1, "amax amin max.dim min.dim"},
    {Theme::reductions, 1, 0, "argmax argmin sort topk"},
    {Theme::reductions, 1, 0, "var.correction logsumexp cumsum cumsum"},
    {Theme::reductions, 2, 1, "softmax.int softmax.int log_softmax.int"},
    {Theme::layers, 7, 1, "matmul matmul matmul mm bmm"},
    {Theme::layers, 2, 0, "addmm addmm baddbmm"},
    {Theme::layers, 4, 1, "linear"},
    {Theme::layers, 2, 0, "layer_norm layer_norm rms_norm"},
    {Theme::layers, 2, 1, "batch_norm"},
    {Theme::images, 7, 0, "conv2d conv2d conv2d conv2d conv1d conv1d conv3d"},
    {Theme::images, 1, 0, "conv_transpose2d.input conv_transpose2d.input conv_transpose1d"},
    {Theme::images, 3, 0, "batch_norm batch_norm batch_norm batch_norm group_norm instance_norm"},
    {Theme::images, 3, 0,
     "max_pool2d max_pool2d max_pool1d max_pool3d avg_pool2d avg_pool2d avg_pool1d avg_pool3d "
     "adaptive_avg_pool2d"},
    {Theme::images, 1, 0, "upsample_nearest2d.vec upsample_nearest2d.vec upsample_bilinear2d.vec"},
};

size_t any_kind(Random& random, const std::function<int(const Kind&)>& weight) {
  std::vector<size_t> places;
  for (size_t place = 0; place < std::size(kKinds); ++place)
    places.insert(places.end(), static_cast<size_t>(weight(kKinds[place])), place);
  return random.pick(places);
}

/// With few kinds in each tangle, each of their arrangements is likely.
std::vector<size_t> few_kinds(Random& random) {
  std::vector<size_t> kinds = {any_kind(random, &Kind::weight)};
  const Theme theme = kKinds[kinds[0]].theme;
  const auto is_of_theme = [&](const Kind& kind) { return kind.theme == theme ? kind.weight : 0; };
  for (int more = random.pick(std::array{1, 1, 1, 2, 2}); more > 0; --more) {
    const double draw = random.unit();
    kinds.push_back(draw < 0.4    ? any_kind(random, is_of_theme)
                    : draw < 0.85 ? any_kind(random, &Kind::weight_beside_others)
                                  : any_kind(random, &Kind::weight));
  }
  random.shuffle(kinds);
  return kinds;
}

/// A stage comes again: beside itself, around the others, or anywhere.
void repeat_a_stage(std::vector<Plan::Stage>& stages, Random& random) {
  const int64_t last = std::ssize(stages) - 1;
  const bool around = random.chance(0.3);
  const int64_t from = around ? last * random.between(0, 1) : random.between(0, last);
  int64_t to = random.chance(0.6) ? from : random.between(0, last + 1);
  if (around) to = from == 0 ? last + 1 : 0;
  stages.insert(stages.begin() + to, Plan::Stage(stages[static_cast<size_t>(from)]));
}

/// Drawing again until the stages fit also fits the sizes to them.
std::optional<Case> joined_up(const std::vector<Plan::Stage>& stages, Random& random) {
  constexpr int kTries = 48;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    try {
      return Draft(random.bits(), {rules().data()}).tangle(stages);
    } catch (const DeadEnd&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace

Tangles::Tangles(const std::vector<Entry>& entries) {
  for (const Kind& kind : kKinds) kinds_.push_back(operators_in(kind.members, entries));
}

Case Tangles::any(uint64_t seed) const {
  for (Random random(seed);;) {
    std::vector<Plan::Stage> stages;
    for (const size_t kind : few_kinds(random)) stages.push_back(kinds_[kind]);
    for (int more = random.pick(std::array{0, 1, 1, 2, 2, 3}); more > 0; --more)
      repeat_a_stage(stages, random);
    if (std::optional<Case> made = joined_up(stages, random)) return std::move(*made);
  }
}

std::optional<Case> Tangles::like(std::vector<Plan::Stage> stages, uint64_t seed) const {
  Random random(seed);
  for (Plan::Stage& stage : stages) {
    const auto kind = std::ranges::find_if(kinds_, [&](const Plan::Stage& each) {
      return std::ranges::find_first_of(each.entries, stage.entries) != each.entries.end();
    });
    if (kind != kinds_.end() && random.chance(0.25)) stage = *kind;
  }
  for (int more = random.pick(std::array{0, 0, 0, 1, 1, 2}); more > 0; --more)
    repeat_a_stage(stages, random);
  return joined_up(stages, random);
}

std::vector<const Entry*> Tangles::entries() const {
  std::vector<const Entry*> all;
  for (const Plan::Stage& kind : kinds_)
    all.insert(all.end(), kind.entries.begin(), kind.entries.end());
  return all;
}

}  // namespace opcliff::catalog
