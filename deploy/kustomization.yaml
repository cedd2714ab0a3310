# kubectl apply -k deploy, once the secret `reach` exists: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/reach.yaml
  - kubernetes/redis.yaml
  - kubernetes/ingress.yaml
images:
  - {name: agent-reach, newName: registry.example.com/agent-reach, newTag: 0.2.0}
configMapGenerator:
  - name: reach
    files: [config/reach.yaml]
    # The replicas pick up an edit, so it needs no rollout.
    options: {disableNameSuffixHash: true}
