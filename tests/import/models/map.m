function Y = som(X)
IW1_1 = [3 6 5;7 3 8];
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
