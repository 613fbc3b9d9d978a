# Values for any of the charts, behind a proxy and with a private authority.
extraEnv:
  - {name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}
  # The last two are the instance's metadata and the Pod Identity agent.
  - {name: NO_PROXY, value: ".svc,.cluster.local,10.0.0.0/8,169.254.169.254,169.254.170.23"}
  - {name: SSL_CERT_FILE, value: /var/run/ca/bundle.pem}
extraVolumes:
  - {name: ca, configMap: {name: ca-bundle}}
# Without subPath, so that the file follows the ConfigMap.
extraVolumeMounts:
  - {name: ca, mountPath: /var/run/ca, readOnly: true}
