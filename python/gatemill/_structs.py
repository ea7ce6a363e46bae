# SPDX-License-Identifier: Apache-2.0
"""The structs of the public headers, under their C names. A test holds them to the headers."""

from __future__ import annotations

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from typing import Any


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class Struct(Structure):
    def __init__(self, *values: object, **fields: object) -> None:
        # ctypes would keep a misspelt field as an attribute, and C would never see it.
        assert all(hasattr(type(self), name) for name in fields)
        super().__init__(*values, **fields)

    def as_dict(self) -> dict[str, Any]:
        """A copy of the fields, with text decoded."""
        return {field[0]: plain(getattr(self, field[0])) for field in self._fields_}


def plain(value: Any) -> Any:
    if isinstance(value, Struct):
        return value.as_dict()
    return value.decode(errors="replace") if isinstance(value, bytes) else value


# ---- gatemill.h


class gm_rows(Struct):
    _fields_ = _fields((c_void_p, "data"), (c_int, "type"), (c_size_t, "count columns stride"))


class gm_table_options(Struct):
    _fields_ = _fields(
        (c_char_p, "columns label_column"),
        (c_size_t, "rows"),
        (c_bool, "transpose"),
        (c_int, "header"),
        (c_bool, "decimal_comma"),
        (c_char_p, "variable"),
        (c_size_t, "part_rows"),
    )


class gm_classes(Struct):
    _fields_ = _fields((c_size_t, "count"), (POINTER(c_char_p), "names"))


class gm_model_info(Struct):
    _fields_ = _fields(
        (c_bool, "is_kmeans ends_in_label is_compiled"),
        (c_size_t, "inputs outputs classes layers"),
        (c_uint64, "parameters"),
        (c_int, "value_type"),
        (c_char_p, "head columns"),
        (c_uint, "input_bits weight_bits"),
        (c_size_t, "calibration_rows"),
        (c_double, "tolerance deviation label_agreement redone_share"),
    )


class gm_layer_info(Struct):
    _fields_ = _fields(
        (c_char_p, "name kind function"),
        (c_size_t, "inputs outputs"),
        (c_uint64, "parameters"),
        (c_uint, "weight_bits accumulator_bits output_bits"),
        (c_bool, "uses_table"),
        (c_double, "low high deviation"),
    )


class gm_model_source(Struct):
    _fields_ = _fields(
        (c_char_p, "variable"),
        (c_size_t, "least_inputs"),
        (c_char_p, "input_folded output_folded dropped"),
    )


class gm_compile_options(Struct):
    _fields_ = _fields((c_uint, "bits"), (c_double, "tolerance"))


class gm_model_options(Struct):
    _fields_ = _fields((c_char_p, "variable"), (c_size_t, "inputs"))


class gm_dense_layer(Struct):
    _fields_ = _fields(
        (gm_rows, "weights"), (c_void_p, "bias"), (c_char_p, "activation"), (c_double, "alpha beta")
    )


class gm_network(Struct):
    _fields_ = _fields(
        (POINTER(gm_dense_layer), "layers"),
        (c_size_t, "layer_count"),
        (c_void_p, "offset scale"),
        (gm_classes, "classes"),
    )


class gm_device_info(Struct):
    _fields_ = _fields((c_char * 64, "uri"), (c_bool, "usable"), (c_char * 256, "detail"))


class gm_session_options(Struct):
    _fields_ = _fields((c_uint, "bits"), (c_bool, "no_redo"), (c_double, "timeout"))


class gm_outputs(Struct):
    _fields_ = _fields((c_void_p, "labels values flags"))


STAGES = 8


class gm_report(Struct):
    _fields_ = _fields(
        (c_char_p, "device source"),
        (c_uint64, "rows flagged_rows redone_rows"),
        (c_uint, "bits"),
        (c_double, "seconds device_seconds gops deviation"),
        (c_uint64, "cycles"),
        (c_double, "clock_mhz"),
        (c_uint64, "peak_macs_per_cycle bytes_to_device bytes_from_device"),
        (c_char_p, "warning"),
        (c_double * STAGES, "stage_seconds"),
        (c_uint64, "busy_cycles input_stall_cycles output_stall_cycles"),
    )


# ---- kmeans.h


class gm_points_options(Struct):
    _fields_ = _fields(
        (c_void_p, "weights offset scale"),
        (c_size_t, "offset_count scale_count"),
        (c_double, "timeout"),
    )


class gm_kmeans_progress(Struct):
    _fields_ = _fields((c_size_t, "restart chosen iteration"), (c_double, "inertia"))


KMEANS_OBSERVER = CFUNCTYPE(c_int, c_void_p, POINTER(gm_kmeans_progress))


class gm_kmeans_options(Struct):
    _fields_ = _fields(
        (POINTER(gm_rows), "start"),
        (c_int, "method"),
        (c_uint32, "seed"),
        (c_size_t, "trials restarts max_iterations"),
        (c_double, "tolerance"),
        (KMEANS_OBSERVER, "observer"),
        (c_void_p, "context"),
    )


class gm_kmeans_result(Struct):
    _fields_ = _fields(
        (c_void_p, "centroids labels curve"),
        (c_size_t, "curve_room"),
        (c_double, "inertia"),
        (c_size_t, "iterations"),
        (c_bool, "converged"),
        (c_size_t, "distinct_clusters"),
    )


class gm_far_row(Struct):
    _fields_ = _fields((c_double, "distance weight"), (c_uint64, "cluster"))


class gm_kmeans_sums(Struct):
    _fields_ = _fields(
        (c_void_p, "sums weights counts"),
        (c_double, "inertia"),
        (c_void_p, "mean"),
        (c_double, "squares"),
        (c_void_p, "far far_values"),
        (c_size_t, "far_count"),
    )


class gm_kmeans_move(Struct):
    _fields_ = _fields(
        (c_double, "inertia shift"), (c_bool, "converged"), (c_size_t, "empty_clusters")
    )


# ---- perceptron.h

PROGRESS = CFUNCTYPE(c_int, c_void_p, c_double)


class gm_train_options(Struct):
    _fields_ = _fields(
        (c_double, "rate"),
        (c_size_t, "batch epochs"),
        (c_uint64, "seed"),
        (c_bool, "no_shuffle no_standardise"),
        (c_double, "timeout"),
        (c_void_p, "offset scale"),
        (c_size_t, "offset_count scale_count"),
        (PROGRESS, "progress"),
        (c_void_p, "context"),
    )


class gm_train_report(Struct):
    _fields_ = _fields((gm_report, "run"), (c_size_t, "epochs"), (c_double, "loss"))


class gm_perceptron_state(Struct):
    _fields_ = _fields(
        (c_size_t, "inputs outputs"),
        (gm_classes, "classes"),
        (POINTER(c_double), "weights offset scale"),
        (POINTER(c_bool), "is_standardised"),
    )


# ---- buffers.h


class gm_bank_info(Struct):
    _fields_ = _fields((c_char_p, "name"), (c_uint64, "bytes"))


class gm_argument_info(Struct):
    _fields_ = _fields(
        (c_char_p, "name declared"),
        (c_bool, "is_buffer has_type"),
        (c_int, "type"),
        (c_size_t, "bytes bank_count"),
        (POINTER(c_char_p), "banks"),
    )


class gm_kernel_info(Struct):
    _fields_ = _fields(
        (c_char_p, "name unit"),
        (c_size_t, "argument_count"),
        (POINTER(gm_argument_info), "arguments"),
    )


class gm_argument(Struct):
    _fields_ = _fields(
        (c_int, "kind"),
        (c_void_p, "array"),
        (c_int64, "signed_value"),
        (c_uint64, "unsigned_value"),
        (c_double, "real_value"),
        (c_char_p, "bytes"),
    )


class gm_call_report(Struct):
    _fields_ = _fields(
        (c_char_p, "source"), (c_double, "seconds"), (c_uint64, "cycles"), (c_double, "clock_mhz")
    )


class gm_starter_options(Struct):
    _fields_ = _fields((c_char_p, "style language"))


# ---- stream.h


class gm_stream_info(Struct):
    _fields_ = _fields(
        (c_char_p, "device source"),
        (c_bool, "is_engine has_ended"),
        (c_size_t, "in_bytes out_bytes"),
        (c_uint64, "bytes_written bytes_read"),
    )


# ---- measure.h


class gm_advise_options(Struct):
    _fields_ = _fields(
        (c_char_p, "board"),
        (c_uint64, "rows"),
        (POINTER(gm_rows), "sample"),
        (c_uint, "units bits"),
        (c_int, "emit"),
    )


class gm_board_cost(Struct):
    _fields_ = _fields(
        (c_uint, "units"),
        (c_char_p, "limit"),
        (c_uint64, "cycles"),
        (c_double, "seconds host_seconds link_seconds memory_seconds compute_seconds"),
    )


class gm_advice(Struct):
    _fields_ = _fields(
        (c_char_p, "board faster"),
        (c_uint64, "break_even_rows"),
        (c_double, "cpu_seconds"),
        (c_uint64, "cpu_timed_rows"),
        (c_uint, "bits"),
        (c_double, "clock_mhz redone_share"),
        (c_double, "scan_seconds pack_seconds receive_seconds redo_seconds"),
        (gm_board_cost, "best"),
        (c_size_t, "cost_count"),
        (gm_board_cost * 8, "costs"),
    )


# ---- hdl.h


class gm_circuit_options(Struct):
    _fields_ = _fields(
        (c_char_p, "name language family"),
        (c_double, "tolerance"),
        (c_bool, "exact"),
        (c_double, "clock_mhz"),
        (c_size_t, "multipliers"),
        (c_int, "emit"),
        (c_bool, "softmax"),
        (c_uint, "depth"),
    )


class gm_circuit_size(Struct):
    _fields_ = _fields((c_uint64, "adders multipliers tables luts flip_flops"))


class gm_circuit_info(Struct):
    _fields_ = _fields(
        (c_char_p, "name language family source host_step"),
        (c_bool, "emits_labels"),
        (c_size_t, "inputs outputs input_bits output_bits layers"),
        (gm_circuit_size, "size"),
        (c_uint, "latency_cycles"),
        (c_double, "clock_mhz modelled_mhz search_seconds"),
        (c_size_t, "rows held_back_rows saturated_rows"),
        (c_double, "tolerance max_error held_back_error label_agreement"),
    )


class gm_circuit_layer_info(Struct):
    _fields_ = _fields(
        (c_char_p, "name function"),
        (c_size_t, "outputs live_outputs"),
        (c_uint64, "weights kept_weights"),
        (c_uint, "output_bits depth"),
        (c_double, "deviation"),
        (gm_circuit_size, "size"),
    )


# ---- python/shim/shortcut.h


class gm_shortcut(Struct):
    _fields_ = _fields(
        (c_void_p, "session"),
        (c_size_t, "columns most_rows"),
        (py_object, "array_type empty dtype outputs tell"),
    )
