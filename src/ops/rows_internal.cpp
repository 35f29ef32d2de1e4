// Operators that only a suite that names them, or a traced backward pass, calls: the kernels of one
// device or library, prims, and gradients. The oracle needs little more than what they add up.

#include "ops/operator.h"

namespace opcliff::ops {
namespace {

// clang-format off
constexpr Operator kInternalRows[] = {
    // The whole of a reference that cannot be followed. Any of its results may be a long sum.
    {"opcliff::opaque", Sum{Terms::values}},
    // Kernels.
    {"_conv_depthwise2d _convolution _convolution_mode _mps_convolution "
     "_mps_convolution_transpose _nnpack_spatial_convolution _slow_conv2d_forward "
     "conv_depthwise3d conv_tbc convolution_overrideable cudnn_convolution "
     "cudnn_convolution_add_relu cudnn_convolution_relu cudnn_convolution_transpose "
     "miopen_convolution miopen_convolution_add_relu miopen_convolution_relu "
     "miopen_convolution_transpose miopen_depthwise_convolution mkldnn_convolution slow_conv3d "
     "slow_conv3d_forward slow_conv_dilated2d slow_conv_dilated3d slow_conv_transpose2d "
     "slow_conv_transpose3d thnn_conv2d torchvision::deform_conv2d",
     Sum{Terms::products, Length::convolution}},
    {"_cudnn_attention_forward _efficient_attention_forward _flash_attention_forward "
     "_flash_attention_forward_no_dropout_inplace _triton_multi_head_attention "
     "_triton_scaled_dot_attention", Sum{Terms::exponentials, Length::attention}},
    {"_nested_tensor_softmax_with_shape", Sum{Terms::exponentials}},
    {"_logcumsumexp", Sum{Terms::logarithms}},
    {"_foreach_powsum linalg__powsum _grad_sum_to_size _sparse_csr_sum _sparse_sum",
     Sum{Terms::values}},
    {"_sparse_csr_prod", Sum{Terms::squares}},
    {"_foreach_norm _no_grad_embedding_renorm_ native_norm",
     Sum{Terms::squares, Length::norm}, kRoot},
    {"_cudnn_ctc_loss miopen_ctc_loss", Sum{Terms::squares}, kCountsZeros, Cousin{"mean"}},
    {"mkldnn_adaptive_avg_pool2d", Sum{Terms::values}, Namesake{"adaptive_avg_pool2d"}},
    {"mkldnn_max_pool2d mkldnn_max_pool3d quantized_max_pool1d quantized_max_pool2d "
     "quantized_max_pool3d", Sum{Terms::values}, Cousin{"max_pool2d"}},

    // Quantisation.
    {"quantized_decomposed::quantize_per_tensor quantized_decomposed::quantize_per_channel "
     "quantized_decomposed::quantize_per_token quantized_decomposed::quantize_per_channel_group "
     "torchao::quantize_affine fake_quantize_per_tensor_affine",
     Kind::quotient, kQuantises, kNoFloat64},
    {"quantized_decomposed::dequantize_per_tensor quantized_decomposed::dequantize_per_channel "
     "quantized_decomposed::dequantize_per_token "
     "quantized_decomposed::dequantize_per_channel_group torchao::dequantize_affine",
     kOneFunction, kProportional, kNoFloat64},
    {"quantized_decomposed::choose_qparams quantized_decomposed::choose_qparams_symmetric "
     "quantized_decomposed::choose_qparams_per_token "
     "quantized_decomposed::choose_qparams_per_token_asymmetric torchao::choose_qparams_affine",
     Kind::quotient, kNoFloat64},

    // Prims.
    {"prims::sum", Sum{Terms::values}},
    {"prims::prod prims::var", Sum{Terms::squares}},
    {"prims::squeeze", kUnitAxis},
    {"prims::as_strided_scatter prims::copy_strided", kReadsStrides},

    // Gradients.
    {"_convolution_double_backward _slow_conv2d_backward conv_tbc_backward convolution_backward "
     "convolution_backward_overrideable mps_convolution_backward "
     "mps_convolution_transpose_backward", Sum{Terms::products, Length::convolution}},
    {"avg_pool2d_backward", Sum{Terms::values, Length::window}, Pools{2}},
    {"avg_pool3d_backward", Sum{Terms::values, Length::window}, Pools{3}},
    {"_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward adaptive_avg_pool3d_backward",
     Sum{Terms::values}, kTrustsShapes},
    {"mkldnn_adaptive_avg_pool2d_backward fractional_max_pool2d_backward "
     "fractional_max_pool3d_backward mkldnn_max_pool2d_backward mkldnn_max_pool3d_backward "
     "_embedding_bag_backward _embedding_bag_dense_backward "
     "_embedding_bag_per_sample_weights_backward _embedding_bag_sparse_backward "
     "_nested_sum_backward _sparse_sum_backward nll_loss_backward nll_loss2d_backward",
     Sum{Terms::values}},
    // What moves one value to several places has a gradient that adds them up.
    {"adaptive_max_pool2d_backward adaptive_max_pool3d_backward max_pool2d_backward "
     "max_pool2d_with_indices_backward max_pool3d_with_indices_backward "
     "reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward "
     "replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward "
     "unfold_backward", kFewTerms},
    {"upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward "
     "_upsample_nearest_exact1d_backward _upsample_nearest_exact2d_backward "
     "_upsample_nearest_exact3d_backward embedding_dense_backward", Sum{Terms::values}},
    {"select_backward slice_backward diagonal_backward", Kind::moves},
    {"threshold_backward hardtanh_backward hardshrink_backward softshrink_backward", Kind::selects},
    {"upsample_linear1d_backward upsample_bilinear2d_backward upsample_trilinear3d_backward "
     "_upsample_bilinear2d_aa_backward grid_sampler_2d_backward grid_sampler_3d_backward",
     Nonfinite::interpolation},
    {"upsample_bicubic2d_backward _upsample_bicubic2d_aa_backward",
     Nonfinite::interpolation, kOvershoots},
    {"_batch_norm_impl_index_backward batch_norm_backward batch_norm_backward_elemt "
     "batch_norm_backward_reduce cudnn_batch_norm_backward miopen_batch_norm_backward "
     "native_batch_norm_backward", Sum{Terms::deviations, Length::batch_norm}, kRoot},
    {"native_layer_norm_backward _fused_rms_norm_backward",
     Sum{Terms::squares, Length::layer_norm}, kRoot},
    {"native_group_norm_backward", Sum{Terms::squares, Length::group_norm}, kRoot},
    {"_weight_norm_differentiable_backward _weight_norm_interface_backward",
     Sum{Terms::squares, Length::norm}, kRoot},
    {"_softmax_backward_data _masked_softmax_backward _sparse_softmax_backward_data",
     Sum{Terms::exponentials}},
    {"_log_softmax_backward_data _sparse_log_softmax_backward_data binary_cross_entropy_backward",
     Sum{Terms::logarithms}},
    {"_scaled_dot_product_cudnn_attention_backward "
     "_scaled_dot_product_efficient_attention_backward "
     "_scaled_dot_product_flash_attention_backward "
     "_scaled_dot_product_flash_attention_for_cpu_backward "
     "_scaled_dot_product_fused_attention_overrideable_backward",
     Sum{Terms::exponentials, Length::attention}, Nonfinite::attention},
    {"_cudnn_attention_backward _efficient_attention_backward _flash_attention_backward",
     Sum{Terms::exponentials, Length::attention}},
    {"_cdist_backward _pdist_backward", Sum{Terms::squares}, kRoot, Nonfinite::distance},
    {"dist_backward", Sum{Terms::squares}, kRoot},
    {"_ctc_loss_backward huber_loss_backward mse_loss_backward multi_margin_loss_backward "
     "multilabel_margin_loss_backward smooth_l1_loss_backward soft_margin_loss_backward "
     "cumprod_backward lstm_mps_backward mkldnn_rnn_layer_backward", Sum{Terms::squares}},
};
// clang-format on

}  // namespace

std::span<const Operator> internal_rows() { return kInternalRows; }

}  // namespace opcliff::ops
