"""Planted faults, for tests only: the rewrites, in the order in which they run."""

from . import aliasing, folding, fusions, layout, windows

# These keep values but not gradients. Those that work in place run last, since they leave stale
# what is known about memory.
FORWARD_ONLY = (
    folding.float_times_zeros,
    folding.roots_of_two_operands,
    aliasing.update_chain_in_place,
    aliasing.scatter_result_is_input,
)

PASSES = {
    f.__name__: f
    for f in (
        fusions.silu_of_other_piece,
        fusions.softmax_always_last,
        fusions.attention_key_permute,
        fusions.attention_loses_mask,
        fusions.gemm_identity_permute,
        fusions.integer_scale_after_product,
        folding.norm_shift_needs_bias,
        fusions.pad_mode_into_conv,
        folding.log_of_negative_factor,
        folding.offset_out_of_division,
        windows.tile_read_as_interleave,
        windows.sum_over_padded_lanes,
        layout.unit_axis_hides_swap,
        aliasing.product_moved_past_write,
        aliasing.common_call_across_write,
        # These can change a shape or a dtype, which leaves later nodes' metadata stale.
        layout.cat_assumed_on_channels,
        windows.slice_offset_overwritten,
        windows.unit_pool_loses_crop,
        fusions.affine_broadcasts_input,
        folding.widening_scale_into_linear,
        folding.scatter_on_fill_dtype,
        folding.take_after_product_dtype,
        layout.unit_permute_after_reduction,
        layout.reshape_pair_second_user,
        layout.tile_sets_result_shape,
        fusions.batched_sub_alpha,
        *FORWARD_ONLY,
    )
}
