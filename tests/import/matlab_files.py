# SPDX-License-Identifier: Apache-2.0
"""Shallow networks as code in the forms of genFunction, and as `network` objects for savemat.

MATLAB is not at hand, so these follow the layout of public files. Octave runs the code.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.io.matlab import MatlabObject

TRANSFERS = {
    "tansig": "a = 2 ./ (1 + exp(-2*n)) - 1;",
    "logsig": "a = 1 ./ (1 + exp(-n));",
    "poslin": "a = max(0,n);\na(isnan(n)) = nan;",
    "satlin": "a = max(0,min(1,n));\na(isnan(n)) = nan;",
    "satlins": "a = max(-1,min(1,n));\na(isnan(n)) = nan;",
    "elliotsig": "a = n ./ (1 + abs(n));",
    "radbas": "a = exp(-(n.*n));",
    "tribas": "a = max(0,1-abs(n));",
    "purelin": "a = n;",
    "softmax": """if isa(n,'gpuArray')
        a = arrayfun(@elsewhere,n);
    else
        powers = exp(bsxfun(@minus,n,max(n,[],1)));
        total = sum(powers,1);
        total(total == 0) = 1;
        a = bsxfun(@rdivide,powers,total);
    end""",
}
# Each function's settings, in the order of the flat form, and its two directions.
PROCESSES = {
    "mapminmax": (
        "gain xoffset ymin",
        "y = bsxfun(@plus,bsxfun(@times,bsxfun(@minus,x,s.xoffset),s.gain),s.ymin);",
        "y = bsxfun(@plus,bsxfun(@rdivide,bsxfun(@minus,x,s.ymin),s.gain),s.xoffset);",
    ),
    "mapstd": (
        "gain xoffset ymean",
        "y = (x - s.xoffset) .* s.gain + s.ymean;",
        "y = (x - s.ymean) ./ s.gain + s.xoffset;",
    ),
    "processpca": ("transform", "y = s.transform * x;", ""),
    "removeconstantrows": (
        "keep remove xrows constants",
        "y = x(s.keep,:);",
        """Q = size(x,2);
        y = nan(s.xrows,Q,'like',x);
        y(s.keep,:) = x;
        y(s.remove,:) = repmat(s.constants,1,Q);""",
    ),
}
MAP = """function Y = som(X)
IW1_1 = WEIGHTS;
Y = compet_apply(negdist_apply(IW1_1,bsxfun(@minus,X,[10;20;30])/2));
end
function z = negdist_apply(w,p,~)
[S,R] = size(w);
Q = size(p,2);
z = zeros(S,Q);
if (Q<S)
    for q=1:Q, z(:,q) = sum((w-p(:,q)').^2,2); end
else
    turned = w';
    for i=1:S, z(i,:) = sum(bsxfun(@minus,turned(:,i),p).^2,1); end
end
z = -sqrt(z);
end
function a = compet_apply(n,~)
[S,Q] = size(n);
[~,best] = max(n,[],1);
a = zeros(S,Q,'like',n);
a(best + S*(0:(Q-1))) = 1;
a(:,any(isnan(n),1)) = NaN;
end
"""


def literal(value):
    rows = [" ".join(map(repr, row)) for row in np.atleast_2d(value).tolist()]
    return rows[0] if np.size(value) == 1 else f"[{';'.join(rows)}]"


def cell(items, shape=(1, -1)):
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array.reshape(shape)


@dataclass
class Network:
    width: int
    transfers: list
    weights: dict  # by (layer, source), from 1; source 0 is the input
    biases: list
    before: list = field(default_factory=list)  # processing functions, as (name, settings)
    after: list = field(default_factory=list)

    def code(self, flat=False, cells=False, samples_are_rows=False):
        constants, steps, helpers = [], [], {}

        def process(prefix, functions, direction, value):
            numbered = list(enumerate(functions, 1))
            for number, (name, settings) in numbered[:: 1 if direction == "apply" else -1]:
                order, *bodies = PROCESSES[name]
                keys = [key for key in order.split() if key in settings]
                if name == "removeconstantrows" and direction == "apply":
                    keys = keys[: 1 + flat]
                step, body = f"{prefix}_step{number}", bodies[direction == "reverse"]
                constants.extend(f"{step}{'._'[flat]}{k} = {literal(settings[k])};" for k in keys)
                given, taken = step, "s"
                if flat:
                    given, taken = (",".join(f"{s}_{key}" for key in keys) for s in (step, "s"))
                    body = body.replace("s.", "s_")
                helpers[f"y = {name}_{direction}(x,{taken})"] = body
                steps.append(f"{prefix}p = {name}_{direction}({value},{given});")
                value = f"{prefix}p"
            return value

        turn = "'" if samples_are_rows else ""
        x, y = ("X{1,ts}", "Y{1,ts}") if cells else ("X", "Y")
        steps += [f"{x} = {x}{turn};", f"Q = size({x},2); % samples"]
        names = [process("x1", self.before, "apply", x)]
        for layer, (transfer, bias) in enumerate(zip(self.transfers, self.biases, strict=True), 1):
            constants.append(f"b{layer} = {literal(bias)};")
            total = f"repmat(b{layer},1,Q)"
            for source in range(layer):
                if (layer, source) in self.weights:
                    name = f"LW{layer}_{source}" if source else f"IW{layer}_1"
                    constants.append(f"{name} = {literal(self.weights[layer, source])};")
                    total += f" + {name}*{names[source]}"
            helpers[f"a = {transfer}_apply(n,~)"] = TRANSFERS[transfer]
            steps.append(f"a{layer} = {transfer}_apply({total});")
            names.append(f"a{layer}")
        result = process("y1", self.after, "reverse", names[-1])
        steps.append(f"{y} = {result}{turn};")
        if cells:
            start = ["isCellX = iscell(X);", "if ~isCellX, X = {X}; end;", "TS = size(X,2);"]
            start += ["Y = cell(1,TS);", "for ts=1:TS"]
            end = ["end", "Xf = cell(1,0);", "if ~isCellX", "  Y = cell2mat(Y);", "end"]
            steps = start + steps + end
        head = "function [Y,Xf] = net(X,~,~)" if cells else "function [Y] = net(X)"
        functions = [f"function {name}\n{body}\nend" for name, body in helpers.items()]
        return "\n".join([head, "%NET it's a network", *constants, *steps, "end", *functions, ""])

    def saved(self, **changes):
        count = len(self.transfers)
        links = [
            [self.weights.get((to + 1, source)) for source in range(count + 1)]
            for to in range(count)
        ]
        connected = np.array([[link is not None for link in row] for row in links])
        nothing = np.zeros((0, 0))
        weights = cell([nothing if w is None else w for row in links for w in row], (count, -1))
        functions = cell([{"weightFcn": "dotprod"}] * weights.size, weights.shape)

        def port(steps):
            names, settings = (
                (cell([step[side] for step in steps]) for side in (0, 1))
                if steps
                else (nothing, nothing)
            )
            return {"size": self.width, "processFcns": names, "processSettings": settings}

        layers = [{"transferFcn": name, "netInputFcn": "netsum"} for name in self.transfers]
        fields = {
            "numInputs": 1,
            "numLayers": np.uint8(count),
            "numInputDelays": 0,
            "biasConnect": np.ones((count, 1), bool),
            "inputConnect": connected[:, :1],
            "layerConnect": connected[:, 1:],
            "outputConnect": np.arange(count) == count - 1,
            "inputs": cell([port(self.before)]),
            "layers": cell(layers, (-1, 1)),
            "outputs": cell([nothing] * (count - 1) + [port(self.after)]),
            "inputWeights": functions[:, :1],
            "layerWeights": functions[:, 1:],
            "IW": weights[:, :1],
            "LW": weights[:, 1:],
            "b": cell(self.biases, (-1, 1)),
        } | changes
        record = np.empty((1, 1), [(name, object) for name in fields])
        for name, value in fields.items():
            record[name][0, 0] = value
        return MatlabObject(record, "network")


def make_network(rng, sizes, transfers, width=None, cascade=False, **processing):
    weights = {
        (layer, source): rng.normal(0, 0.6, (sizes[layer], sizes[source]))
        for layer in range(1, len(sizes))
        for source in range(0 if cascade else layer - 1, layer)
    }
    biases = [rng.normal(0, 0.6, (size, 1)) for size in sizes[1:]]
    return Network(width or sizes[0], transfers, weights, biases, **processing)


def mapping(offset, span, name="mapminmax"):
    base = {"ymin": -1} if name == "mapminmax" else {"ymean": 0.25}
    return name, {"xoffset": np.c_[offset], "gain": 2 / np.c_[span], **base}


def removal(width, remove, constants):
    keep = [row for row in range(1, width + 1) if row not in remove]
    settings = {"keep": np.array(keep), "remove": np.array(remove), "xrows": width}
    return "removeconstantrows", settings | {"constants": np.c_[constants]}
