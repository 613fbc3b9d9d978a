# Credentials from the Secret aws-nlb-helper-iam, which you create in the namespace nlb-helper-operator, with
# AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and optionally AWS_REGION.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: nlb-helper-operator, namespace: nlb-helper-operator}
      spec:
        template:
          spec:
            containers:
              - name: operator
                env:
                  # Files follow a rotation, and variables do not.
                  - {name: AWS_KEYS_DIR, value: /var/run/secrets/aws-keys}
                envFrom:
                  - secretRef: {name: aws-nlb-helper-iam}
                volumeMounts:
                  - {name: aws-keys, mountPath: /var/run/secrets/aws-keys, readOnly: true}
            volumes:
              - name: aws-keys
                secret: {secretName: aws-nlb-helper-iam}
