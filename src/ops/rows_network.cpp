// The layers of neural networks, and their losses.

#include "ops/operator.h"

namespace opcliff::ops {
namespace {

constexpr Siblings kLikeBilinear{
    "upsample_bilinear2d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa"};

constexpr std::tuple kConvolves{Sum{Terms::products, Length::convolution}, kMultilinear, kSlides};
constexpr std::tuple kMaxPool{Kind::selects,        kKinks,       kSlides, Namesake{"max_pool2d"},
                              Cousin{"max_pool2d"}, kTrustsShapes};
constexpr std::tuple kAdaptiveMaxPool{Kind::selects, kKinks, Ties::any,
                                      Namesake{"adaptive_max_pool2d"}, Cousin{"max_pool2d"}};
constexpr std::tuple kAvgPool{Sum{Terms::values, Length::window}, kSlides, Namesake{"avg_pool2d"}};
constexpr std::tuple kAdaptiveAvgPool{Sum{Terms::values}, Namesake{"adaptive_avg_pool2d"}};
constexpr std::tuple kAntialiases{Nonfinite::interpolation, kAntialiased, Sum{Terms::values},
                                  Relative{"_upsample_bilinear2d_aa"}};
constexpr std::tuple kLayerNorm{Sum{Terms::deviations, Length::layer_norm}, kRoot,
                                Refit::layer_norm, Namesake{"layer_norm"}};
constexpr std::tuple kGroupNorm{Sum{Terms::deviations, Length::group_norm}, kRoot,
                                Namesake{"group_norm"}};
constexpr std::tuple kBatchNorm{Sum{Terms::deviations, Length::batch_norm}, kRoot, kMergesSpace,
                                kWritesSilently, kTrustsShapes};
constexpr std::tuple kSoftmax{Sum{Terms::exponentials}, Cousin{"exp"}};
/// The sum under its logarithm is nearly 1 where one class dominates, and is rounded there.
constexpr std::tuple kLogSoftmax{Kind::saturating, Sum{Terms::logarithms}, Cousin{"exp"}};

// clang-format off
constexpr Operator kNetworkRows[] = {
    // Convolutions.
    {"conv1d conv2d conv3d", kConvolves, Namesake{"conv2d"}},
    {"conv_transpose1d conv_transpose2d conv_transpose3d", kConvolves, Namesake{"conv_transpose2d"}},
    {"convolution", kConvolves, Namesake{"conv2d conv_transpose2d"}},
    {"col2im", Sum{Terms::values}, kMultilinear, Refit::fold},

    // Pooling.
    {"max_pool1d", kMaxPool, Pools{1}, Siblings{"avg_pool1d"}},
    {"max_pool2d", kMaxPool, Pools{2}, Siblings{"avg_pool2d"}},
    {"max_pool3d", kMaxPool, Pools{3}, Siblings{"avg_pool3d"}},
    {"max_pool1d_with_indices", kMaxPool, Pools{1}, Ties::any},
    {"max_pool2d_with_indices", kMaxPool, Pools{2}, Ties::any},
    {"max_pool3d_with_indices", kMaxPool, Pools{3}, Ties::any},
    {"adaptive_max_pool1d", kAdaptiveMaxPool, Pools{1}},
    {"adaptive_max_pool2d", kAdaptiveMaxPool, Pools{2}, Siblings{"adaptive_avg_pool2d"}},
    {"adaptive_max_pool3d", kAdaptiveMaxPool, Pools{3}},
    {"fractional_max_pool2d fractional_max_pool3d", Sum{Terms::values}, kKinks, Cousin{"max_pool2d"}},
    {"max_unpool2d max_unpool3d", Kind::selects, Writes::unpool},
    {"avg_pool1d", kAvgPool, Pools{1}, Siblings{"max_pool1d"}},
    {"avg_pool2d", kAvgPool, Pools{2}, Siblings{"max_pool2d"}},
    {"avg_pool3d", kAvgPool, Pools{3}, Siblings{"max_pool3d"}},
    {"adaptive_avg_pool2d", kAdaptiveAvgPool, Siblings{"adaptive_max_pool2d"}},
    {"adaptive_avg_pool1d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d",
     kAdaptiveAvgPool},

    // Resampling.
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", Kind::moves,
     Namesake{"upsample_nearest2d"}},
    {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", Kind::moves,
     Namesake{"_upsample_nearest_exact2d"}},
    {"upsample_linear1d upsample_trilinear3d", Nonfinite::interpolation,
     Namesake{"upsample_bilinear2d"}},
    {"upsample_bilinear2d", Nonfinite::interpolation, kLikeBilinear, Namesake{"upsample_bilinear2d"}},
    {"upsample_bicubic2d", Nonfinite::interpolation, kOvershoots, kLikeBilinear},
    {"_upsample_bilinear2d_aa", kAntialiases, kLikeBilinear},
    {"_upsample_bicubic2d_aa", kAntialiases, kOvershoots, kLikeBilinear},
    {"_upsample_lanczos2d_aa", Sum{Terms::values}, Relative{"_upsample_bilinear2d_aa"}},
    {"grid_sampler grid_sampler_2d grid_sampler_3d", Nonfinite::interpolation, kKinks,
     Namesake{"grid_sampler"}},

    // Normalisation.
    {"layer_norm", kLayerNorm, Siblings{"rms_norm"}},
    {"native_layer_norm", kLayerNorm, kSavesStatistics},
    {"rms_norm", Sum{Terms::squares, Length::layer_norm}, kRoot, Refit::layer_norm,
     Siblings{"layer_norm"}},
    {"_fused_rms_norm", Sum{Terms::squares, Length::layer_norm}, kRoot},
    {"group_norm", kGroupNorm, kMergesSpace, Refit::group_norm},
    {"native_group_norm", kGroupNorm, kSavesStatistics, Refit::native_group_norm},
    {"instance_norm", Sum{Terms::deviations, Length::instance_norm}, kRoot, kMergesSpace,
     kWritesSilently, Siblings{"batch_norm"}},
    {"batch_norm", kBatchNorm, Siblings{"instance_norm"}, Namesake{"batch_norm"}},
    {"native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional "
     "_native_batch_norm_legit_no_training", kBatchNorm, kSavesStatistics, Namesake{"batch_norm"}},
    {"_batch_norm_impl_index _batch_norm_no_update _batch_norm_with_update "
     "_batch_norm_with_update_functional", kBatchNorm, kSavesStatistics},
    {"cudnn_batch_norm miopen_batch_norm quantized_batch_norm batch_norm_elemt batch_norm_stats "
     "batch_norm_gather_stats batch_norm_gather_stats_with_counts batch_norm_update_stats",
     kBatchNorm},
    {"_weight_norm _weight_norm_interface", Sum{Terms::squares, Length::norm}, kRoot, kTrustsShapes},

    // Softmax and attention.
    {"softmax", kSoftmax, kExponential, Nonfinite::softmax, kMergesAxes, Siblings{"log_softmax"},
     Namesake{"softmax"}},
    {"_softmax", kSoftmax, kExponential, Nonfinite::softmax, Siblings{"_log_softmax"},
     Namesake{"softmax"}},
    {"_safe_softmax", kSoftmax, kExponential, Namesake{"softmax"}},
    {"special_softmax _masked_softmax _sparse_softmax", kSoftmax},
    {"log_softmax", kLogSoftmax, Nonfinite::softmax, kMergesAxes, Siblings{"softmax"},
     Namesake{"log_softmax"}},
    {"_log_softmax", kLogSoftmax, Nonfinite::softmax, Siblings{"_softmax"}, Namesake{"log_softmax"}},
    {"special_log_softmax _sparse_log_softmax", kLogSoftmax},
    {"scaled_dot_product_attention _scaled_dot_product_attention_math "
     "_scaled_dot_product_attention_math_for_mps _scaled_dot_product_cudnn_attention "
     "_scaled_dot_product_efficient_attention _scaled_dot_product_flash_attention "
     "_scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_fused_attention_overrideable",
     Sum{Terms::exponentials, Length::attention}, Nonfinite::attention, kTrustsShapes},
    {"_native_multi_head_attention", Sum{Terms::exponentials, Length::attention}},

    // Embeddings and recurrent layers.
    {"embedding_bag _embedding_bag", Sum{Terms::values}, kKinks, Namesake{"embedding_bag"}},
    {"_embedding_bag_forward_only", Sum{Terms::values}},
    {"lstm lstm_cell gru gru_cell rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell mkldnn_rnn_layer",
     Sum{Terms::squares}, kKinks},

    // Losses.
    {"huber_loss kl_div l1_loss mse_loss smooth_l1_loss", Sum{Terms::squares}, kKinks,
     Cousin{"mean"}},
    {"cosine_embedding_loss ctc_loss _ctc_loss hinge_embedding_loss margin_ranking_loss "
     "multi_margin_loss multilabel_margin_loss soft_margin_loss triplet_margin_loss",
     Sum{Terms::squares}, kKinks, kCountsZeros, Cousin{"mean"}},
    {"multilabel_margin_loss_forward", Sum{Terms::squares}, kKinks, kCountsZeros},
    {"nll_loss nll_loss_nd", Sum{Terms::values}, Namesake{"nll_loss"}, Cousin{"mean"}},
    {"nll_loss2d", Sum{Terms::values}, Namesake{"nll_loss"}},
    {"nll_loss_forward nll_loss2d_forward", Sum{Terms::values}},
    {"poisson_nll_loss", Sum{Terms::squares}, kCountsZeros, Cousin{"mean"}},
    {"cross_entropy_loss", Sum{Terms::logarithms, Length::classes}, Cousin{"mean"}},
    {"binary_cross_entropy binary_cross_entropy_with_logits", Sum{Terms::logarithms}, Cousin{"mean"}},
};
// clang-format on

}  // namespace

std::span<const Operator> network_rows() { return kNetworkRows; }

}  // namespace opcliff::ops
