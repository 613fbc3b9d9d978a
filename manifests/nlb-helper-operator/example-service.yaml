apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
    aws-nlb-helper.3scale.net/loadbalancer-termination-protection: "true"
    aws-nlb-helper.3scale.net/enable-targetgroups-proxy-protocol: "true"
    aws-nlb-helper.3scale.net/targetgroups-deregistration-delay: "450"
    # SSH does not speak the proxy protocol, and its connections sit idle for long.
    nlb.fairlead.dev/target-group-attributes.ssh: proxy_protocol_v2.enabled=false
    nlb.fairlead.dev/listener-attributes.ssh: tcp.idle_timeout.seconds=3600
spec:
  type: LoadBalancer
  selector:
    app: web
  ports:
    - name: https
      port: 443
    - name: ssh
      port: 22
