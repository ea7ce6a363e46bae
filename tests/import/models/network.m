function [Y,Xf] = net(X,~,~)
%NET it's a network
x1_step1.keep = [1 3];
x1_step2.gain = [0.5;0.25];
x1_step2.xoffset = [1;2];
x1_step2.ymin = -1;
b1 = [-0.8;0.3];
IW1_1 = [-0.1 -0.7;-0.3 -0.1];
b2 = [-0.7;-0.4];
LW2_1 = [-0.2 0.0;-0.2 0.5];
b3 = [0.2;0.2];
LW3_2 = [-0.2 -0.1;-0.4 -0.3];
y1_step2.gain = [2.0;2.0];
y1_step2.xoffset = [0;0];
y1_step2.ymin = -1;
y1_step1.keep = [2 3];
y1_step1.remove = 1;
y1_step1.xrows = 3;
y1_step1.constants = 0;
isCellX = iscell(X);
if ~isCellX, X = {X}; end;
TS = size(X,2);
Y = cell(1,TS);
for ts=1:TS
X{1,ts} = X{1,ts}';
Q = size(X{1,ts},2); % samples
x1p = removeconstantrows_apply(X{1,ts},x1_step1);
x1p = mapminmax_apply(x1p,x1_step2);
a1 = tansig_apply(repmat(b1,1,Q) + IW1_1*x1p);
a2 = satlin_apply(repmat(b2,1,Q) + LW2_1*a1);
a3 = softmax_apply(repmat(b3,1,Q) + LW3_2*a2);
y1p = mapminmax_reverse(a3,y1_step2);
y1p = removeconstantrows_reverse(y1p,y1_step1);
Y{1,ts} = y1p';
end
Xf = cell(1,0);
if ~isCellX
  Y = cell2mat(Y);
end
end
function y = removeconstantrows_apply(x,s)
y = x(s.keep,:);
end
function y = mapminmax_apply(x,s)
y = bsxfun(@plus,bsxfun(@times,bsxfun(@minus,x,s.xoffset),s.gain),s.ymin);
end
function a = tansig_apply(n,~)
a = 2 ./ (1 + exp(-2*n)) - 1;
end
function a = satlin_apply(n,~)
a = max(0,min(1,n));
a(isnan(n)) = nan;
end
function a = softmax_apply(n,~)
if isa(n,'gpuArray')
        a = arrayfun(@elsewhere,n);
    else
        powers = exp(bsxfun(@minus,n,max(n,[],1)));
        total = sum(powers,1);
        total(total == 0) = 1;
        a = bsxfun(@rdivide,powers,total);
    end
end
function y = mapminmax_reverse(x,s)
y = bsxfun(@plus,bsxfun(@rdivide,bsxfun(@minus,x,s.ymin),s.gain),s.xoffset);
end
function y = removeconstantrows_reverse(x,s)
Q = size(x,2);
        y = nan(s.xrows,Q,'like',x);
        y(s.keep,:) = x;
        y(s.remove,:) = repmat(s.constants,1,Q);
end
